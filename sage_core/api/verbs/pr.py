"""Opening a pull request."""

import shutil
import subprocess
from pathlib import Path
from typing import Annotated

from sage_core.api.arguments import AgentName
from sage_core.api.caller import Caller
from sage_core.api.landing import messages, work
from sage_core.api.landing.trials import trials
from sage_core.api.verb import Right, verb
from sage_core.base import programs
from sage_core.base.errors import Call, SageError
from sage_core.base.text import printable, wellformed
from sage_core.git import publishing, repo
from sage_core.protocol.landing import PullRequest
from sage_core.protocol.permissions import Rights
from sage_core.store.transaction import transaction

_NOT_LOGGED_IN = 4
"""The exit status of `gh` for that."""


@verb(targets=["agent"], needs=Right.GOVERN)
def pr(
    caller: Caller,
    *,
    agent: AgentName,
    message: Annotated[str | None, "For the commit, and a new request's title and body."] = None,
    base: Annotated[str | None, "The branch to ask to merge into, if not where it began."] = None,
    draft: Annotated[bool, "Open it as a draft."] = False,
    dry_run: Annotated[bool, "Only tell what would be pushed, and with what message."] = False,
) -> PullRequest:
    """Push an agent's changes and open a pull request with gh, or update the one that it has."""
    folder = caller.home.folder(agent)
    worktree = work.worktree_of(folder, caller.folder)
    caller.check_grants(Rights("edit", ["git commit", "git push", "gh pr"]), "a pull request")
    if not shutil.which("gh", path=programs.search_path()):
        hint = "install GitHub's CLI, or add its folder to `path` in config.toml"
        raise SageError("gh is not on the PATH", code="not_installed", hint=hint)
    if work.is_at_work(folder):
        raise work.at_work(folder)
    planned = publishing.plan(worktree, base)
    candidate, root = planned.candidate, planned.candidate.origin.root
    if not planned.files:
        raise SageError(
            f"{agent} has no changes that {planned.remote}/{planned.base} lacks",
            code="not_found",
            hint=[Call("diff", agent=agent), " shows its work"],
        )
    described = (message or "").strip() or messages.default(folder, candidate)
    is_update = planned.pushed and not (message or "").strip()
    view = PullRequest(
        agent=agent,
        status="planned",
        url=None,
        branch=planned.branch,
        base=planned.base,
        commit=planned.pushed,
        message=messages.latest(folder) if is_update else described,
        files=[wellformed(path) for path in planned.files],
        skipped=[wellformed(path) for path in candidate.skipped],
        warnings=work.doubts(folder),
    )
    if dry_run:
        return view

    head = f"--head={planned.branch}"
    url = _gh(root, "list", head, "--state=open", "--json=url", "--jq=.[0].url // empty")
    if planned.tree:
        first, *others = planned.parents
        with trials(caller.home) as trial:
            made = trial.commit(
                folder, candidate, first, planned.tree, view["message"], None, *others
            )
        publishing.push(planned, made)
        view["commit"] = made
    view["status"] = "opened" if not url else "updated" if planned.tree else "unchanged"
    if not url:
        title, _, body = described.partition("\n")
        flags = [head, f"--base={planned.base}", f"--title={title}", f"--draft={draft}"]
        url = _gh(root, "create", *flags, "--body-file=-", stdin=body.strip())
    with transaction(folder) as tx:
        tx.publish("pr", by=caller.name, text=f"{view['status']}: {url}")
    return view | {"url": url}


def _gh(root: Path, *args: str, stdin: str = "") -> str:
    """The last line that `gh pr` prints."""
    done = subprocess.run(
        ["gh", "pr", *args],
        cwd=root,
        env=repo.environment(),
        input=stdin,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
    )
    if done.returncode:
        raise SageError(
            f"gh failed: {printable(done.stderr[-2000:]).strip()}",
            code="not_logged_in" if done.returncode == _NOT_LOGGED_IN else "failed",
        )
    return done.stdout.strip().rpartition("\n")[2]
