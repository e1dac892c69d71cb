"""Getting an agent ready to run on this machine."""

from pathlib import Path

from sage_core.base.errors import SageError
from sage_core.execution import environment
from sage_core.execution.executor import Location
from sage_core.execution.registry import Runtime
from sage_core.process import reaper
from sage_core.process.spawner import Spawner
from sage_core.runtime import Agent
from sage_core.store.config import Config
from sage_core.store.home import Home
from sage_core.store.settings import Settings


async def set_up_worktree(home: Home, config: Config, workdir: Path) -> None:
    """Run `worktree_setup` in a new worktree, or in a worker's new copy of one."""
    if config.worktree_setup:
        env = await environment.for_turn(home, config._replace(activate=None), "", workdir)
        try:
            await Spawner(workdir, env).capture(["bash", "-c", config.worktree_setup])
        except SageError as error:
            raise SageError(f"worktree_setup in config.toml failed: {error}") from error


async def start_agent(runtime: Runtime, name: str, settings: Settings, location: Location) -> Agent:
    """The agent as its runtime sees it, once the runtime has said that it can run it here."""
    runtime.check_settings(settings)
    env = await environment.for_turn(location.home, location.config, name, location.workdir)
    location.state.mkdir(exist_ok=True)
    agent = Agent(
        name=name,
        model=settings.model,
        workdir=location.workdir,
        permissions=settings.permissions,
        args=settings.args,
        options=runtime.options | settings.options,
        filter=settings.filter,
        state=location.state,
        env=env | {reaper.MARK: location.mark},
        effort=settings.effort,
    )
    await runtime.start(agent)
    return agent
