"""The message of a commit for which nobody has given one."""

import textwrap

from sage_core.api.landing import work
from sage_core.base.text import printable
from sage_core.git import merges
from sage_core.protocol.content import ATTACHMENTS_HEADING
from sage_core.protocol.tasks import text_of
from sage_core.store.home import AgentDir
from sage_core.store.task import Task

_WIDTH = 72
_LONGEST_BODY = 2000


def default(folder: AgentDir, candidate: merges.Candidate) -> str:
    """That of the agent's own commits if it made any, or else of the task that began the work."""
    own = merges.own_messages(candidate) if candidate.is_whole else []
    if own:
        return "\n\n".join([own[0], *(f"* {message}" for message in own[1:])])
    return from_task(_first_task(folder, candidate.base.record["since"])) or (
        f"Merge the work of {folder.name}"
    )


def latest(folder: AgentDir) -> str:
    """For a commit that follows up on an earlier one."""
    texts = (text_of(Task(folder, each["id"]).message()) for each in work.asked_records(folder))
    return from_task(next(texts, "")) or f"Update the work of {folder.name}"


def from_task(text: str) -> str:
    """A subject from a task's first line. The body has whatever that leaves out."""
    asked = printable(text.partition(ATTACHMENTS_HEADING)[0].replace("\r\n", "\n")).strip()
    first, _, rest = asked.partition("\n")
    sentence = first.lstrip("# ").partition(". ")[0].rstrip(".: ")
    subject = textwrap.shorten(sentence, _WIDTH, placeholder="…")
    if subject == "…":  # one long word, as in a language without spaces
        subject = f"{sentence[: _WIDTH - 1]}…"
    body = rest.strip() if subject == first.strip("#.: ") else asked
    if len(body) > _LONGEST_BODY:
        body = f"{body[:_LONGEST_BODY]}…"
    return f"{subject}\n\n{body}".strip()


def _first_task(folder: AgentDir, since: float) -> str:
    """The first since everything was last merged. Those after it mostly correct it."""
    asked = work.asked_records(folder)
    fresh = [record for record in asked if (record["started_at"] or 0) > since] or asked[:1]
    return text_of(Task(folder, fresh[-1]["id"]).message()) if fresh else ""
