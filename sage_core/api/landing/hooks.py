"""The user's commit hooks, for an agent in a sandbox. They may run its code, so they run there."""

from pathlib import Path

from sage_core.base.errors import SageError
from sage_core.execution import setup
from sage_core.execution.executor import Location
from sage_core.git import commits
from sage_core.store.home import AgentDir

# The git folder is read-only there, so they get an index and objects that are thrown away.
_SCRIPT = """
set -e
spare=$(mktemp -d)
cat >"$spare/message"
cp "$(git rev-parse --git-path index)" "$spare/index"
export GIT_ALTERNATE_OBJECT_DIRECTORIES=$(git rev-parse --path-format=absolute --git-path objects)
export GIT_OBJECT_DIRECTORY=$spare GIT_INDEX_FILE=$spare/index GIT_EDITOR=:
hook() { git -c "core.hooksPath=$0" hook run --ignore-missing "$@" >&2; }
hook pre-commit
hook prepare-commit-msg -- "$spare/message" message
hook commit-msg -- "$spare/message"
cat "$spare/message"
"""


async def run_in_sandbox(folder: AgentDir, location: Location, hooks: Path, message: str) -> str:
    """The message as the hooks leave it. What they stage is no part of the commit."""
    async with setup.spawner(folder.name, folder.settings(), location) as spawner:
        try:
            return await spawner.capture(["bash", "-c", _SCRIPT, str(hooks)], f"{message}\n")
        except SageError as error:
            raise commits.Refused(error.message) from None
