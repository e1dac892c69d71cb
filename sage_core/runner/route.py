"""Which of an agent's runtimes a task goes to, and whether it waits when none has quota."""

from sage_core.base.errors import OutOfQuota, SageError, Unavailable
from sage_core.protocol.tasks import Held
from sage_core.store import quota
from sage_core.store.settings import Settings
from sage_core.store.task import Task

_WAITING_DOORS = ("lsp", "acp", "flow")
_UNUSABLE = ("not_installed", "not_logged_in")


class Route:
    """The agent's runtime and then its fallbacks. Each is tried once, and none that is held."""

    def __init__(self, task: Task, settings: Settings) -> None:
        self.down: list[str] = []
        """The runtimes that have failed it for another reason than their quota."""
        self.own = settings.runtime
        self._task = task
        self._home = task.folder.home
        self._all = [settings, *map(settings.handed_to, settings.fallbacks)]
        self._tried: list[Settings] = []
        self._met_limit = False

    def start(self) -> Settings | None:
        """Where the task begins. If it is waiting for quota, not with one that it found down."""
        holds = quota.holds(self._home)
        return next((each for each in self._starts() if each.vendor not in holds), None)

    def hold(self) -> Held | None:
        """If it has nowhere to begin, the hold that ends first."""
        holds = quota.holds(self._home)
        if any(each.vendor not in holds for each in self._starts()):
            return None
        held = (holds[each.vendor] for each in self._starts())
        return min(held, key=lambda each: each["until"] or 0)

    def note(
        self, used: Settings, failure: BaseException | None, backoff: float
    ) -> BaseException | None:
        """Learn from how a turn ended. Returns its failure: a fallback that cannot run is down."""
        self._tried.append(used)
        if used != self._all[0] and isinstance(failure, SageError) and failure.code in _UNUSABLE:
            failure = Unavailable(failure.message, code=failure.code, hint=failure.hint)
        if isinstance(failure, OutOfQuota):
            self._met_limit = True
            quota.hold(self._home, used.vendor, backoff)
        elif isinstance(failure, Unavailable):
            self.down.append(used.runtime)
        elif not failure:
            quota.answered(self._home, used.vendor)
        return failure

    def fallback(self) -> Settings | None:
        holds = quota.holds(self._home)
        untried = (each for each in self._all if each not in self._tried)
        return next((each for each in untried if each.vendor not in holds), None)

    def can_wait(self) -> bool:
        """With no fallback left: whether a limit is all that stops one, and the task will wait.

        One that only left a held queue for fallbacks that were down goes back to it.
        """
        if not self._met_limit and self._all[0] not in self._tried:
            return True
        limited = any(each.runtime not in self.down for each in self._all)
        return limited and _waits(self._task)

    def _starts(self) -> list[Settings]:
        paused = self._task.record().get("paused")
        down = paused["down"] if paused else []
        return [each for each in self._all if each.runtime not in down] or self._all


def _waits(first: Task) -> bool:
    """Its agent's setting decides, then its door, and then the task that delegated it."""
    task: Task | None = first
    seen = set()
    while task and task.id not in seen:
        seen.add(task.id)
        if chosen := task.folder.setting("on_limit"):
            return bool(chosen == "wait")
        message = task.message()
        if message.get("door") in _WAITING_DOORS:
            return True
        task = Task.find(task.folder.home, str(message.get("parent", "")))
    return False
