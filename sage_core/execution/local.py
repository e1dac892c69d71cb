"""Running one turn where turns run: in the runner, or on another machine."""

import sys
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from sage_core.base.errors import SageError
from sage_core.base.json import Json
from sage_core.execution import environment, registry
from sage_core.process import reaper, scratch
from sage_core.process.spawner import Spawner
from sage_core.runtime import Agent, Channel, Conversation, McpServer, Turn
from sage_core.store.config import Config
from sage_core.store.home import Home
from sage_core.store.settings import Settings


class Assignment(NamedTuple):
    """All that a turn needs, as plain data."""

    agent: str
    settings: Settings
    prompt: str
    resume: str | None
    instructions: str
    context: list[Json]
    message: Json
    scripts: dict[str, str]


class Site(NamedTuple):
    """Where a turn runs."""

    home: Home
    config: Config
    workdir: Path
    state: Path
    mark: str
    """What the turn's processes carry, so that `tree.end` can find them."""


async def set_up(home: Home, config: Config, workdir: Path) -> None:
    """Run `worktree_setup` in a new worktree, or in a worker's new copy of one."""
    if config.worktree_setup:
        env = await environment.for_turn(home, config._replace(activate=None), "", workdir)
        try:
            await Spawner(workdir, env).capture(["bash", "-c", config.worktree_setup])
        except SageError as error:
            raise SageError(f"worktree_setup in config.toml failed: {error}") from error


async def prepare(runtime: registry.Runtime, name: str, settings: Settings, site: Site) -> Agent:
    """Check that a runtime can run this agent here."""
    runtime.check_level(settings.permissions)
    env = await environment.for_turn(site.home, site.config, name, site.workdir)
    site.state.mkdir(exist_ok=True)
    agent = Agent(
        name=name,
        model=settings.model,
        workdir=site.workdir,
        permissions=settings.permissions,
        args=settings.args,
        options=runtime.options | settings.options,
        filter=settings.filter,
        state=site.state,
        env=env | {reaper.MARK: site.mark},
        effort=settings.effort,
    )
    await runtime.start(agent)
    return agent


async def perform(
    runtime: registry.Runtime, assignment: Assignment, site: Site, channel: Channel
) -> None:
    agent = await prepare(runtime, assignment.agent, assignment.settings, site)
    identity = {key: agent.env[key] for key in ("SAGE_HOME", "SAGE_AGENT_NAME", reaper.MARK)}
    with scratch.folder(site.mark) as private:
        turn = Turn(
            agent=agent,
            prompt=assignment.prompt,
            resume=assignment.resume,
            instructions=assignment.instructions,
            context=assignment.context,
            message=assignment.message,
            scripts=assignment.scripts,
            mcp=McpServer(sys.executable, ["-P", "-m", "sage_mcp"], identity),
            scratch=Path(private),
            line_limit=site.config.limits.event_bytes,
            channel=channel,
        )
        apart = runtime.capabilities.instructions
        instructions = await turn.filtered(turn.instructions) if apart and turn.instructions else ""
        if runtime.capabilities.kind == "vendor":
            turn = await _briefed(replace(turn, instructions="") if apart else turn)
        if runtime.open_session:
            conversation = Conversation(
                agent=agent,
                resume=turn.resume,
                instructions=instructions,
                budget_usd=None,
                mcp=turn.mcp,
                scratch=turn.scratch,
                line_limit=turn.line_limit,
                report_background=lambda _: None,
                report_commands=lambda _: None,
            )
            async with runtime.open_session(conversation) as session:
                await session.turn(turn)
        elif runtime.inject:
            await runtime.inject(turn)


async def _briefed(turn: Turn) -> Turn:
    """A vendor's CLI takes one prompt, so all that it must be told goes into that."""
    sections = [turn.instructions] if turn.instructions else []
    if turn.context:
        from sage_core.history.messages import transcript

        sections.append(transcript(turn.context))
    prompt = await turn.filtered("\n\n---\n\n".join([*sections, turn.prompt]))
    return replace(turn, prompt=prompt, instructions="", context=[], _filter_steers=True)
