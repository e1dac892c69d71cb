"""The checks that `create` and `set` share."""

from sage_core.base.errors import UsageError
from sage_core.protocol.rules import prefixes
from sage_core.store.settings import Settings


def check_rules(settings: Settings) -> None:
    for rule in settings.allow:
        if len(prefixes(rule)) != 1 or settings.permissions == "read-only":
            raise UsageError(
                f"{rule!r} cannot be allowed: a rule is the first words of one plain command, "
                "for an agent that is not read-only"
            )
