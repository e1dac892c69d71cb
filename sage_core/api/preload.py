"""Importing at the start all that a server may need later.

The core imports many things only when they are used. An upgrade replaces the files under a
running server, which would then mix two releases in one process.
"""

import importlib
import pkgutil

import sage_core

_FOR_OTHER_PROCESSES = ("sage_core.runner", "sage_core.llm.embedded", "sage_core.cluster.")


def import_the_core() -> None:
    _import_all_of(sage_core.__name__)


def _import_all_of(package: str) -> None:
    for found in pkgutil.iter_modules(importlib.import_module(package).__path__, f"{package}."):
        if found.name.startswith(_FOR_OTHER_PROCESSES) or found.name.endswith("__main__"):
            continue
        if found.ispkg:
            _import_all_of(found.name)
        else:
            importlib.import_module(found.name)
