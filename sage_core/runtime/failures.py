"""What kind of failure a vendor's message is, for CLIs that give little more than the words."""

import re

from sage_core.base.errors import OutOfQuota, SageError, Unavailable

_LOGIN = (
    r"authenticat|unauthori[sz]ed|(invalid|incorrect|missing|no) (x-)?api.?key"
    r"|api.?key (is )?(invalid|missing|not)"
)
_LIMIT = r"rate.?limit|too many requests|quota|usage limit"
_OUTAGE = (
    r"(insufficient|out of) (credit|balance|fund)"
    r"|overloaded|unavailable|internal.?server.?error|bad.?gateway|timed out|timeout"
    r"|connection.?(error|refused)|(cannot|unable to) connect|fetch failed"
    r"|ECONNRESET|^terminated$"
)


def diagnose(program: str, said: str, login: str, status: int = 0) -> SageError:
    """The error for what a program `said`. `login` tells the user how to log in to it."""
    said = said.strip().removesuffix(".")
    if status == 401 or re.search(_LOGIN, said, re.IGNORECASE):
        return SageError(f"{program} is not logged in ({said})", code="not_logged_in", hint=login)
    if status == 429 or re.search(_LIMIT, said, re.IGNORECASE):
        return OutOfQuota(f"{program} failed: {said}")
    outage = 500 <= status < 600 or re.search(_OUTAGE, said, re.IGNORECASE)
    return (Unavailable if outage else SageError)(f"{program} failed: {said}")
