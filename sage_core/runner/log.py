"""`logs/<name>.log`, which is a runner's stderr."""

import os
import time
from contextlib import suppress


def say(text: str) -> None:
    with suppress(OSError):
        os.write(2, f"[{time.strftime('%F %T')}] {text}\n".encode(errors="replace"))
