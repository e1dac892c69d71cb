"""Print one table of speed figures: all of them, or those of the modules named."""

import importlib
import sys
from pathlib import Path

modules = sorted(path.stem for path in Path(__file__).parent.glob("[!_]*.py"))
modules.remove("figure")
if unknown := set(sys.argv[1:]) - set(modules):
    sys.exit(f"no benchmark {', '.join(unknown)}; choose from {', '.join(modules)}")

print("| figure | measured | baseline | target | met |\n|---|---|---|---|---|")
for name in sys.argv[1:] or modules:
    for *cells, met in importlib.import_module(f"tests.bench.{name}").figures():
        print("|", " | ".join([*cells, "yes" if met else "**no**"]), "|", flush=True)
