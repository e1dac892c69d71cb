"""One agent's sandbox, for the length of a session or of a check."""

import socket
import subprocess
import sys
from collections.abc import AsyncIterator, Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, asynccontextmanager, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import anyio

from sage_core.base.errors import SageError, cause
from sage_core.base.text import printable
from sage_core.git import repo, worktrees
from sage_core.process import reaper, scratch
from sage_core.process.spawner import Launch
from sage_core.protocol import events, hosts
from sage_core.protocol.hosts import Host
from sage_core.protocol.sandbox import Footprint
from sage_core.runtime import Channel
from sage_core.sandbox import blocked, enter, placeholders, policy, proxy, system, variables
from sage_core.sandbox.gate import Gate
from sage_core.sandbox.paths import PathRules, real
from sage_core.sandbox.repository import PrivateRepository, Run
from sage_core.sandbox.system import backend
from sage_core.store import protected
from sage_core.store.config import Config
from sage_core.store.home import Home

_GIT_SECONDS = 120


class Sandbox:
    def __init__(
        self, folder: Path, places: policy.Places, config: Config, footprint: Footprint, path: str
    ) -> None:
        """`folder` is an empty one of its own, and `path` the PATH outside."""
        self._tmp, self._given, self._blank = folder / "tmp", folder / "given", folder / "blank"
        self._tmp.mkdir()
        self._blank.touch()
        self.store = Home(self._given / "store")
        """An empty store for the `sage` inside, which finds nothing there but the relay."""
        self.store.prepare(sync=False)
        self._program = system.program(path)
        self._workdir, self._cache = places.workdir, places.state / "cache"
        self._cache.mkdir(parents=True, exist_ok=True)
        self._kept = [*footprint.variables, *config.sandbox.env]
        self._settings = footprint.env
        listed = hosts.parse_all([*footprint.hosts, *config.sandbox.hosts])
        self.gate = Gate(listed, hosts.parse_all(footprint.refused))
        self.rules = policy.rules_for(places, config, footprint, folder)
        self.rules.set(self._cache, "write")
        self.rules.set(self._tmp, "write")
        self.rules.set(self._given, "read")
        self._plain_env = {"HOME": str(real("~")), "PATH": path}
        self.repository: PrivateRepository | None = None
        self._guarded = self.rules.guarded()

    @property
    def is_outdated(self) -> bool:
        """Whether a file to guard has been made, or replaced, which takes its mount away."""
        return backend.CAN_MOUNT and not self.rules.guarded() <= self._guarded

    def environment(self, outside: Mapping[str, str]) -> dict[str, str]:
        caches = variables.own_caches(outside, self.rules, self._cache)
        inside = variables.without_secrets(outside, self._kept) | caches
        return {**self._settings, **inside, "TMPDIR": str(self._tmp)}

    def scratch(self, *, writable: bool) -> TemporaryDirectory[str]:
        """A folder that both sides see. Write to a writable one only while nothing runs inside."""
        inside = self._tmp if writable else self._given
        return TemporaryDirectory(dir=inside, prefix="", ignore_cleanup_errors=True)

    def explain(self, output: str) -> str | None:
        return blocked.explanation(output, self.rules, self._workdir)

    async def permit(self, host: Host) -> bool:
        return await self.gate.permit(host)

    @asynccontextmanager
    async def launch(self, argv: Sequence[str], env: Mapping[str, str]) -> AsyncIterator[Launch]:
        local = {host.port for host in self.gate.listed if host.is_local and host.port}
        ports = sorted(local) if backend.HAS_OWN_NETWORK else []
        ours, theirs = socket.socketpair()
        try:
            with ours, theirs:
                async with anyio.create_task_group() as group:
                    group.start_soon(proxy.serve, ours, ports, self.gate.permit)
                    yield self._launch(argv, env, [theirs.fileno()], ports)
                    group.cancel_scope.cancel()
        except ExceptionGroup as errors:
            raise cause(errors) from None

    def run(self, argv: list[str], stdin: bytes) -> bytes:
        """What a short command of sage's own prints inside, with no network."""
        launch = self._launch(argv, self._plain_env, [], [])
        try:
            done = subprocess.run(
                launch.argv,
                env=launch.env,
                cwd=self._workdir,
                input=stdin,
                capture_output=True,
                timeout=_GIT_SECONDS,
            )
        except subprocess.TimeoutExpired:
            raise SageError(f"git took more than {_GIT_SECONDS} s in the sandbox") from None
        if done.returncode:
            said = printable(done.stderr[-2000:].decode(errors="replace")).strip()
            raise SageError(f"git failed in the sandbox: {said}")
        return done.stdout

    @asynccontextmanager
    async def turn(self, channel: Channel) -> AsyncIterator[None]:
        """For the length of a turn: hosts can be asked for, and its commits come out at the end."""
        if self.repository:
            await self._carry(self.repository.carry_in, channel)
        try:
            with self.gate.asking(channel):
                yield
        finally:
            if self.repository:
                with anyio.CancelScope(shield=True):
                    await self._carry(self.repository.carry_out, channel)

    async def _carry(self, step: Callable[[Run], None], channel: Channel) -> None:
        """The agent can break its own git folder, which must not stop it from working."""
        try:
            await anyio.to_thread.run_sync(step, self.run)
        except SageError as error:
            problem = f"its commits are not on its branch, though its files are safe: {error}"
            channel.emit(events.notice(problem))

    def let_commit(self, checkout: repo.Repo, branch: str) -> None:
        """Let git commit to a worktree's own branch."""
        if backend.CAN_MOUNT:
            self.repository = PrivateRepository(checkout, branch)
            self.repository.make()
            self.rules.set(checkout.git_dir, "write", self.repository.folder)
        else:
            policy.allow_commits(self.rules, checkout, branch)

    def _launch(
        self, argv: Sequence[str], env: Mapping[str, str], link: list[int], ports: list[int]
    ) -> Launch:
        confine = [self._program, *backend.arguments(self.rules, self._blank)]
        first = [sys.executable, "-I", "-S", enter.__file__, _words(link), _words(ports)]
        outside = {name: env[name] for name in ("HOME", reaper.MARK) if name in env}
        inside = {enter.PREFIX + name: value for name, value in env.items()}
        return Launch([*confine, *first, *argv], outside | inside, link)


@contextmanager
def opened(
    store: Path,
    config: Config,
    workdir: Path,
    state: Path,
    mark: str,
    footprint: Footprint,
    path: str,
    branch: str | None = None,
    *,
    read_only: bool = False,
) -> Iterator[Sandbox]:
    """With a `branch`, the workdir is in the agent's own worktree, where it may commit."""
    workdir = real(workdir)
    policy.check_workdir(workdir)
    checkout = repo.find(workdir)
    places = _places(store, workdir, state, path, checkout)._replace(read_only=read_only)
    with ExitStack() as held:
        folder = real(held.enter_context(scratch.folder(mark)))
        if backend.CAN_MOUNT:
            held.enter_context(placeholders.held(workdir))
        sandbox = Sandbox(folder, places, config, footprint, path)
        if checkout and checkout.git_dir != checkout.common_dir:
            worktrees.sandbox_mark(checkout).touch()
            if branch and not read_only:
                sandbox.let_commit(checkout, branch)
        yield sandbox


def plain_rules(store: Path, config: Config, workdir: Path, state: Path, path: str) -> PathRules:
    """What a sandbox there would allow a runtime that needs nothing."""
    places = _places(store, real(workdir), state, path, repo.find(workdir))
    return policy.rules_for(places, config, Footprint(), spare=state)


def _places(
    store: Path, workdir: Path, state: Path, path: str, checkout: repo.Repo | None
) -> policy.Places:
    return policy.Places(
        store=store,
        workdir=workdir,
        state=real(state),
        readable=policy.around(checkout) if checkout else [],
        programs=[*map(Path, path.split(":")), *protected.run_by_git(checkout)],
    )


def _words(numbers: list[int]) -> str:
    return " ".join(map(str, numbers))
