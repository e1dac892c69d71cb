"""A thread's settings, laid over the user's `own`. Each resume restates them; none is saved."""

from collections.abc import Collection
from dataclasses import asdict

from sage_core.runtime import Agent, Conversation, Json, SageError

READ_ONLY = {"permissions": "sage-read-only", "approvalPolicy": "on-request"}
"""The access of a `read-only` agent, and of any agent while it plans."""

ASKING = {"approvalPolicy": "untrusted"}
"""It asks about every command and edit. In sage's sandbox, that stands in for `READ_ONLY`."""

_UNCONFINED = ":danger-full-access"


def thread_settings(conversation: Conversation, own: Json, profiles: Collection[str]) -> Json:
    """`profiles` are the permission profiles that the user's organisation allows."""
    agent = conversation.agent
    instructions = filter(None, (own.get("developer_instructions"), conversation.instructions))
    access = _access(level_of(agent), own, profiles)
    return access | {
        "model": agent.model,
        "cwd": str(agent.workdir),
        "approvalsReviewer": "user",
        "developerInstructions": "\n\n".join(instructions) or None,
        "config": _config(conversation, own) | {"default_permissions": access["permissions"]},
    }


def level_of(agent: Agent) -> str:
    """Codex's `read-only` is a sandbox, and they do not nest. So it asks, and sage refuses."""
    return "ask" if agent.sandboxed and agent.permissions == "read-only" else agent.permissions


def check_granted(level: str, asked: Json, opened: Json) -> None:
    """Where its requirements forbid a setting, Codex takes another, which may be looser."""
    granted = opened | {"permissions": (opened.get("activePermissionProfile") or {}).get("id")}
    needed = {"read-only": ["permissions"], "full": []}.get(level, ["approvalPolicy"])
    for name in [*needed, "approvalsReviewer"] if needed else ():
        if granted.get(name) != asked[name]:
            raise SageError(
                f"sage cannot hold codex to `{level}`, for your organisation's requirements "
                f"do not allow {name} to be {asked[name]!r}",
                code="forbidden",
                hint="choose another permission level, or another runtime",
            )


def inside_sandbox(access: Json, changes: Json) -> Json:
    """A turn's changes, which say that it is in a sandbox, unless it has deny rules to hold."""
    if access["permissions"] != _UNCONFINED:
        return changes
    external = {"type": "externalSandbox", "networkAccess": "enabled"}
    others = {key: value for key, value in changes.items() if key != "permissions"}
    return others | {"sandboxPolicy": external}


def _access(level: str, own: Json, profiles: Collection[str]) -> Json:
    if level == "read-only":
        return READ_ONLY
    # A profile of the user's own holds their deny rules. Otherwise a sandbox would only break
    # the commands that were approved, so the widest profile that is allowed is taken.
    profile = own.get("default_permissions") or ":"
    if profile.startswith(":") or profile not in profiles:
        widest_first = (_UNCONFINED, ":workspace", *profiles)
        profile = next((each for each in widest_first if each in profiles), ":read-only")
    return {"permissions": profile} | ({"approvalPolicy": "never"} if level == "full" else ASKING)


def _config(conversation: Conversation, own: Json) -> Json:
    agent = conversation.agent
    config: Json = {} if agent.permissions == "full" else _guards(own)
    config["mcp_optional_startup_grace_ms"] = conversation.mcp.startup_seconds * 1000
    config["mcp_servers.sage"] = asdict(conversation.mcp) | {
        "env_vars": list(agent.env),  # by name: children need keys that Codex would withhold
        "default_tools_approval_mode": "approve",
        "startup_timeout_sec": conversation.mcp.startup_seconds,
    }
    files = read_only_files(own)
    if agent.permissions == "read-only":
        # The user's own allow rules lift a command out of the sandbox, unless it denies some path.
        (sealed := conversation.scratch / "sealed").mkdir(exist_ok=True)
        files[str(sealed)] = "deny"
    config[f"permissions.{READ_ONLY['permissions']}.filesystem"] = files
    unless_set = {
        "shell_environment_policy.set.PATH": agent.env.get("PATH", ""),  # a login shell resets it
        "model_reasoning_summary": "auto",
        "tools.update_plan.enabled": True,
    }
    return config | {key: value for key, value in unless_set.items() if not _is_set(own, key)}


def read_only_files(own: Json) -> Json:
    """What the user's profile, with those that it extends, lets Codex read, and no more."""
    defined, name = dict(own.get("permissions") or {}), own.get("default_permissions") or ":"
    lineage = []
    while profile := defined.pop(name, None):
        lineage.append(profile)
        name = profile.get("extends")
    files: Json = {":root": "read"} if name else {}  # every built-in profile reads it all
    for profile in reversed(lineage):
        _add_as_reads(profile.get("filesystem") or {}, files)
    return files


def _add_as_reads(entries: Json, files: Json) -> None:
    for path, access in entries.items():
        if isinstance(access, dict):
            below = files.get(path, {})
            files[path] = below if isinstance(below, dict) else {".": below}
            _add_as_reads(access, files[path])
        elif access is not None:
            files[path] = "read" if access == "write" else access


def _guards(own: Json) -> Json:
    """Settings that make the tools of the user's MCP servers ask, even those marked read-only."""
    config: Json = {"apps._default.default_tools_approval_mode": "prompt"}
    for name, server in (own.get("mcp_servers") or {}).items():
        if name != "sage":
            tools = {tool: {"approval_mode": "prompt"} for tool in server.get("tools") or ()}
            config[f"mcp_servers.{name}.tools"] = tools
            config[f"mcp_servers.{name}.default_tools_approval_mode"] = "prompt"
    return config


def _is_set(config: Json, dotted_key: str) -> bool:
    name, _, rest = dotted_key.partition(".")
    value = config.get(name)
    return _is_set(value, rest) if rest and isinstance(value, dict) else value is not None
