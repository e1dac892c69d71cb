"""Finding a runtime by name: built in, an ACP agent in `config.toml`, or the user's drop-in."""

import importlib
import shutil
import sys
from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager
from functools import cache, partial
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, NamedTuple

from sage_core.base import files
from sage_core.base.errors import SageError, explain, suggest
from sage_core.base.json import Json
from sage_core.execution import environment
from sage_core.protocol.sessions import Capabilities
from sage_core.store.config import Config
from sage_core.store.home import Home

if TYPE_CHECKING:
    from sage_core.runtime import Agent, Conversation, Session, Turn

_PACKAGE = "sage_runtimes"
_PREFERRED = ("claude-code", "codex", "gemini", "cline", "aider")
_CONSTANTS = ("kind", "program", "levels", "context_tokens", "live_steer")


class Runtime(NamedTuple):
    """A runtime's module, as `sage_core.runtime` describes it. It has one of the last two."""

    name: str
    capabilities: Capabilities
    options: Json
    start: "Callable[[Agent], Awaitable[None]]"
    inject: "Callable[[Turn], Awaitable[None]] | None" = None
    open_session: "Callable[[Conversation], AbstractAsyncContextManager[Session]] | None" = None

    @property
    def kind(self) -> str:
        return self.capabilities.kind

    @property
    def live_steer(self) -> bool:
        return self.capabilities.live_steer

    @property
    def context_tokens(self) -> int:
        return self.capabilities.context_tokens

    def check_level(self, level: str) -> None:
        if level not in (levels := self.capabilities.levels):
            raise SageError(
                f"the {self.name} runtime cannot hold an agent to {level!r}",
                code="invalid_argument",
                hint=f"set its permissions to {' or '.join(levels)}, or use another runtime",
            )


def names(home: Home, config: Config) -> list[str]:
    drop_ins = files.names(home.path / "runtimes")
    return sorted(
        {*_built_in(), *config.acp, *(n[:-3] for n in drop_ins if n[-3:] in (".py", ".sh"))}
    )


def load(name: str, home: Home, config: Config) -> Runtime:
    if name in _built_in():
        return _from_module(name, importlib.import_module(_built_in()[name]), {})
    if name in config.acp:
        return _from_module(name, importlib.import_module(_built_in()["acp"]), config.acp[name])
    known = names(home, config)
    if name not in known:
        hint = suggest(name, known)
        raise SageError(f"there is no runtime {name[:80]!r}{hint}; use one of {', '.join(known)}")
    if (source := home.path / "runtimes" / f"{name}.py").exists():
        return _from_module(name, _import_file(source), {})
    from sage_core.runtime import shell

    script = files.read_text(source.with_name(f"{name}.sh"))
    start, inject = partial(shell.start_drop_in, script), partial(shell.inject_drop_in, script)
    return Runtime(name, Capabilities(kind="script", levels=shell.LEVELS), {}, start, inject)


def default(home: Home, config: Config) -> str:
    """The configured runtime, else the first agent CLI that is installed, else `local`."""
    if config.runtime:
        return config.runtime
    path = environment.search_path(config)
    installed = (
        name
        for name in _PREFERRED
        if shutil.which(load(name, home, config).capabilities.program or name, path=path)
    )
    return next(installed, "local")


@cache
def _built_in() -> dict[str, str]:
    (folder,) = importlib.import_module(_PACKAGE).__path__
    stems = (name[:-3] for name in files.names(folder) if name.endswith(".py") and name[0] != "_")
    return {stem.replace("_", "-"): f"{_PACKAGE}.{stem}" for stem in stems}


def _import_file(source: Path) -> ModuleType:
    """Read afresh each time, so that an edit holds from the next task."""
    module = sys.modules[f"sage_drop_in_{source.stem}"] = ModuleType(f"sage_drop_in_{source.stem}")
    module.__file__ = str(source)
    try:
        exec(compile(files.read_text(source), source, "exec"), module.__dict__)
    except (Exception, SystemExit) as error:
        raise SageError(f"{source} cannot be loaded ({explain(error)}); mend it") from error
    return module


def _from_module(name: str, module: ModuleType, options: Json) -> Runtime:
    defined = vars(module)
    inject, open_session = defined.get("inject"), defined.get("open_session")
    if not ("start" in defined and (inject or open_session)):
        raise SageError(f"{module.__file__} must define `start(agent)` and `inject(turn)`")
    constants = {key: defined[key.upper()] for key in _CONSTANTS if key.upper() in defined}
    capabilities = defined.get("CAPABILITIES")
    if not isinstance(capabilities, Capabilities):
        capabilities = Capabilities(**constants)
    return Runtime(name, capabilities, options, module.start, inject, open_session)
