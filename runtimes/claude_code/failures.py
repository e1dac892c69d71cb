"""How a turn of Claude Code's went wrong, as sage's errors."""

from sage_core.runtime import Json, OutOfQuota, ResumeLost, SageError, Unavailable

_OUTAGES = ("overloaded", "server_error", "billing_error")


def of(result: Json, trouble: str) -> SageError:
    said = "; ".join(result.get("errors") or []) or result.get("result") or result["subtype"]
    if said.startswith("No conversation found"):
        return ResumeLost(said)
    if result["subtype"] == "error_max_budget_usd":
        return SageError(f"claude stopped at the budget: {said}", code="budget_spent")
    if said.startswith("Prompt is too long"):
        said = "the prompt does not fit its model's context; put the bulk in a file, and name that"
    if trouble == "authentication_failed":
        way_out = "run `claude auth login`, or set ANTHROPIC_API_KEY"
        return SageError(f"claude is not logged in ({said})", code="not_logged_in", hint=way_out)
    if trouble == "rate_limit":
        return OutOfQuota(f"claude failed: {said}")
    return (Unavailable if trouble in _OUTAGES else SageError)(f"claude failed: {said}")


def blocked(notice: Json) -> SageError:
    reason = notice.get("prompt_submit_outcome", {}).get("reason") or notice.get("content")
    return SageError(f"one of your Claude Code hooks stopped this: {reason}", code="forbidden")
