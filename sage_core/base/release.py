"""Keeping a long-lived process on the release that it started with.

sage imports much of itself only when it is needed. After an upgrade, such an import would mix two
releases in one process, or fail because the module has moved.
"""

import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from importlib.machinery import ModuleSpec, SourceFileLoader
from importlib.util import find_spec, spec_from_file_location
from types import CodeType

_PACKAGES = ("sage_core", "sage_runtimes")


def pin() -> None:
    """Read what is not yet imported now, and import from that any whose file changes later."""
    sources = {name: (path, _read(path)) for name, path in _modules() if name not in sys.modules}
    sys.meta_path.insert(0, _Finder(sources))


class _Finder:
    def __init__(self, sources: dict[str, tuple[str, bytes]]) -> None:
        self._sources = sources

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        if name not in self._sources:
            return None
        file, source = self._sources[name]
        if os.access(file, os.R_OK) and _read(file) == source:
            return spec_from_file_location(name, file)  # which has its compiled form at hand
        return spec_from_file_location(name, file, loader=_Loader(name, file, source))


class _Loader(SourceFileLoader):
    def __init__(self, name: str, path: str, source: bytes) -> None:
        super().__init__(name, path)
        self._source = source

    def get_code(self, fullname: str) -> CodeType:
        return self.source_to_code(self._source, self.path)


def _modules() -> Iterator[tuple[str, str]]:
    for package in _PACKAGES:
        spec = find_spec(package)
        for root in (spec and spec.submodule_search_locations) or ():
            for folder, folders, names in os.walk(root):
                with suppress(ValueError):
                    folders.remove("__pycache__")
                prefix = package + folder.removeprefix(root).replace("/", ".")
                for name in names:
                    if name.endswith(".py") and name[:-3].isidentifier():
                        yield f"{prefix}.{name[:-3]}".removesuffix(".__init__"), f"{folder}/{name}"


def _read(path: str) -> bytes:
    with open(path, "rb") as file:
        return file.read()
