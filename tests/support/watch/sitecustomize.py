"""Put on PYTHONPATH, this has `lookout` look over each Python process that a test starts."""

import os

import lookout

if path := os.environ.get(lookout.VARIABLE):
    lookout.install(lambda finding: lookout.append(path, finding))
