"""Putting a flow in the store, or bringing the one that is there into line with its file."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from sage_core.api.caller import Caller
from sage_core.api.flows import stages, views
from sage_core.api.flows.reading import MOST_BYTES, FlowFile
from sage_core.api.landing import work
from sage_core.api.verbs import create
from sage_core.base import locks
from sage_core.base.errors import Call, SageError, UsageError, suggest
from sage_core.base.text import decode
from sage_core.execution import registry
from sage_core.git import repo
from sage_core.protocol.flows import UNFINISHED, Flow, Spec, Step, Submitter
from sage_core.protocol.names import is_name
from sage_core.protocol.permissions import Rights
from sage_core.store import flows, schedule, spend
from sage_core.store.task import now

_PARALLEL = 4
_LONGEST_NAME = 20


def source_of(caller: Caller, file: str) -> str:
    return os.path.realpath(caller.folder / os.path.expanduser(file.replace("\0", "")))


def check_name(name: str) -> str:
    if not is_name(name) or len(name) > _LONGEST_NAME:
        raise UsageError(
            f"{name[:80]!r} cannot be a flow's name",
            hint=f"use up to {_LONGEST_NAME} letters, digits, '.', '_' or '-'",
        )
    return name


def read(caller: Caller, file: str) -> FlowFile:
    path = Path(source_of(caller, file))
    if caller.model and not caller.may_read(path):
        raise SageError(f"you may not read {file}", code="forbidden", hint="give the flow as text")
    if not path.is_file():
        raise SageError(f"there is no file {file}", code="not_found", hint="check the path")
    with open(path, "rb") as opened:
        return FlowFile(decode(opened.read(4 * MOST_BYTES + 8)), file)


def named(caller: Caller, name: str) -> Flow:
    seen = {flow["name"]: flow for flow in views.reachable(caller)}
    if flow := seen.get(name):
        return flow
    raise SageError(
        f"there is no flow {name[:80]!r}{suggest(name, list(seen))}",
        code="not_found",
        hint=[Call("flows"), " lists them"],
    )


def earlier(caller: Caller, source: str) -> Flow | None:
    """The flow that this caller has run from this source, in this repository."""
    found = repo.find(caller.folder)
    wanted = (source, found and str(found.root), caller.agent)
    for flow in flows.every(caller.home):
        if (flow["source"], flow["project"], flow["by"]["agent"]) == wanted:
            return flow
    return None


def submit(caller: Caller, asked: FlowFile, source: str, *, dry_run: bool) -> Flow:
    home, flow = caller.home, _planned(caller, asked, source)
    if dry_run:
        return _resumed(caller, earlier(caller, source), flow, dry_run=True)
    with locks.locked(home.run / "flows"):  # so that no two take one name
        if not (known := earlier(caller, source)):
            flow["name"] = _free_name(caller, flow)
            with flows.locked(home, flow["name"]):
                flows.write(home, flow)
    if known:
        with flows.locked(home, known["name"]):
            flow = _resumed(caller, flows.find(home, known["name"]), flow, dry_run=False)
            flows.write(home, flow)
    flows.nudge(home, flow["name"])
    return flow


def cancel(caller: Caller, flow: Flow) -> None:
    """End the steps that have not ended. Their agents and files stay."""
    home, owner = caller.home, caller.home.find(flow["by"]["agent"])
    if caller.agent and not (owner and (owner.name == caller.agent or caller.governs(owner))):
        raise SageError(
            f"{caller.agent} may cancel only its own flows, and {flow['name']} is not one",
            code="forbidden",
            hint="ask a person",
        )
    with flows.locked(home, flow["name"]):
        flow = flows.find(home, flow["name"]) or flow
        if flow["status"] != "running":
            return
        why = f"{caller.name} cancelled the flow"
        flow["steps"] = _up_to_date(caller, flow)
        unfinished = [step for step in flow["steps"] if step["status"] in UNFINISHED]
        stages.halt(caller, flow, unfinished, why)
        for step in unfinished:
            step |= {"status": "cancelled", "reason": why}
        flow["spent"] = spend.by_member(home, flow)
        flows.finish(home, flow | {"status": "cancelled"})


def _planned(caller: Caller, asked: FlowFile, source: str) -> Flow:
    checkout = repo.require(caller.folder)
    stem = re.sub(r"[^A-Za-z0-9]+", "-", Path(source).stem)[:_LONGEST_NAME].strip("-") or "flow"
    by = Submitter(
        agent=caller.agent,
        created=caller.own.setting("created") if caller.own else None,
        cap=caller.cap,
        projects=None if caller.projects is None else list(caller.projects),
        model=caller.model,
    )
    return Flow(
        name=stem if os.path.isabs(source) else source,
        source=source,
        folder=str(caller.folder),
        project=str(checkout.root),
        branch=checkout.branch(),
        by=by,
        status="running",
        started_at=now(),
        finished_at=None,
        parallel=asked.whole["parallel"] or _PARALLEL,
        budget_tokens=asked.whole["budget_tokens"],
        budget_usd=asked.whole["budget_usd"],
        steps=[schedule.fresh(spec, _checked(caller, asked, spec)) for spec in asked.steps],
        spent={},
    )


def _checked(caller: Caller, asked: FlowFile, spec: Spec) -> str:
    """Refuse now what would be refused when the step's turn came. Returns its runtime."""
    home, config, options = caller.home, caller.home.config(), spec["options"]

    @contextmanager
    def about(*keys: str) -> Iterator[None]:
        try:
            yield
        except SageError as error:
            key = next((each for each in keys if each in options), keys[0])
            raise asked.refusal(spec, key, error) from None

    with about("runtime", "preset"):
        preset = create.preset_of(config, options.get("preset"))
        runtime = registry.load(
            (preset | options).get("runtime") or registry.default(home, config), home, config
        )
    with about("permissions", "allow", "workdir", "args", "options", "filter", "cluster"):
        settings = create.settings_for(caller, options)
        runtime.check_settings(settings)
    if (by := spec["review"]) and by not in config.presets:
        with about("review"):
            registry.load(by, home, config).check_level("read-only")
    if spec["land"]:
        with about("land"):
            caller.check_grants(work.COMMITTING, "landing")
    if (verify := options.get("verify")) and not caller.rights().may_run(verify):
        with about("verify"):
            caller.check_grants(Rights("full"), "a verify command that no rule allows")
    return settings.runtime


def _resumed(caller: Caller, known: Flow | None, flow: Flow, *, dry_run: bool) -> Flow:
    if not known:
        return flow | {"status": "planned"} if dry_run else flow
    home, before = caller.home, _up_to_date(caller, known)
    steps = schedule.resumed(before, flow["steps"])
    flow |= {"name": known["name"], "spent": known["spent"], "steps": steps}
    if dry_run:
        return flow | {"status": "planned"}
    kept = {step["key"] for step in steps}
    replaced = [step for step in before if step["key"] not in kept]
    stages.halt(caller, known, replaced, "its step was changed in the flow's file")
    flow["spent"] = spend.by_member(home, flow)
    if known["status"] == "running":
        return flow | {"started_at": known["started_at"]}
    if schedule.outcome(flow) == "done":
        flow |= {"status": "done", "started_at": known["started_at"]}
        flow["finished_at"] = known["finished_at"]
    return flow


def _up_to_date(caller: Caller, flow: Flow) -> list[Step]:
    """Its steps, with the stages that have ended since it was last advanced."""
    home = caller.home
    return [
        stages.concluded(home, flow, step)
        if step["status"] == "running" and flows.progress(home, flow, step) == "over"
        else step
        for step in flow["steps"]
    ]


def _free_name(caller: Caller, flow: Flow) -> str:
    """A file's flow may get a number. A text's has the name that it was given, or none."""
    stem, taken = flow["name"], {each["name"].lower() for each in flows.every(caller.home)}
    if stem.lower() in taken and not flows.file_of(flow):
        raise SageError(
            f"there is already another flow {stem!r}",
            code="already_exists",
            hint="use another name",
        )
    candidates = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
    return next(name for name in candidates if name.lower() not in taken)
