"""Hints, for someone who is in an editor and not in a shell."""

from sage_core.base.errors import Call, Option


def for_editor(part: Call | Option) -> str:
    """The name of a command or of its option. A plugin gets the hint as data too."""
    if isinstance(part, Option):
        return f"“{part.name.replace('_', ' ')}”"
    options = [for_editor(Option(name)) for name, on in part.arguments.items() if on is True]
    return f"“{part.verb}”" + (f" with {' and '.join(options)}" if options else "")
