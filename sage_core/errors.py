"""Failures that a person can act on. Each message names the cause and the way out."""


class SageError(Exception):
    """Something could not be done. Doors show the message as it is, with no traceback."""


class UsageError(SageError):
    """The request itself is wrong: an argument is missing, unknown or of the wrong type."""


class Unavailable(SageError):
    """The vendor is down or out of quota, so another runtime may succeed."""


class ResumeLost(SageError):
    """The vendor no longer has the conversation. The turn runs again from the history."""


def cause(error: BaseException) -> BaseException:
    """The failure inside the groups that task groups wrap around it, ours for preference."""
    while isinstance(error, BaseExceptionGroup):
        inner = [cause(each) for each in error.exceptions]
        error = next((each for each in inner if isinstance(each, SageError)), inner[0])
    return error


def explain(error: BaseException) -> str:
    """One sentence for any failure."""
    error = cause(error)
    if isinstance(error, SageError):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        place = f" at {error.filename}" if error.filename else ""
        return f"{error.strerror}{place}; put that right and try again"
    return f"{type(error).__name__}: {error}"


def suggest(word: str, known: list[str]) -> str:
    """A hint at the known word that a typing error was meant to be, or else nothing."""
    from difflib import get_close_matches

    near = get_close_matches(word, known, n=1)
    return f" (did you mean {near[0]!r}?)" if near else ""
