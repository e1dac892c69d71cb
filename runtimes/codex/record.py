"""What Codex says and does in one turn, written to the history."""

from uuid import uuid4

from sage_core.runtime import Json, Messages, Turn, events

from . import items
from .thread import Thread


class Record:
    def __init__(self, thread: Thread, turn: Turn) -> None:
        self.messages = Messages(turn.emit)
        self.open_items: dict[str, Json] = {}
        """The calls that have begun and not ended."""
        self._thread = thread
        self._turn = turn
        self._tools: dict[str, str] = {}
        self._sub_agents: dict[str, str] = {}
        self._quota: list[events.QuotaWindow] = []

    def add(self, method: str, params: Json) -> None:
        self.add_notices()
        self._add_work(method, params)
        if params.get("threadId") == self._thread.id:  # not one of its own sub-agents
            self._add_talk(method, params)

    def add_notices(self) -> None:
        while self._thread.notices:
            self._turn.emit(events.notice(self._thread.notices.pop(0)))

    def add_usage(self, thread: str, report: Json) -> None:
        if self._thread.tokens.get(thread) != report["total"]:
            self._thread.tokens[thread] = report["total"]
            model, is_own = self._thread.model.get("model"), thread == self._thread.id
            self._turn.emit(items.usage(report, model, with_context=is_own))

    def close(self) -> None:
        for key, item in self.open_items.items():
            if item["type"] == "commandExecution":
                self._thread.keep_running(item)
            self._turn.emit(events.tool_result(key, self._tools[key], "still running"))

    def _add_talk(self, method: str, params: Json) -> None:
        emit = self._turn.emit
        match method, params:
            case "item/agentMessage/delta", {"delta": text}:
                self.messages.add(text)
            case "item/reasoning/summaryTextDelta" | "item/reasoning/textDelta", {"delta": text}:
                emit(events.thinking(text))
            case "item/completed", {"item": {"type": "agentMessage", "text": text} as item}:
                self.messages.end("" if item.get("questions") else text)
            case "item/completed", {"item": {"type": "contextCompaction"}}:
                emit(events.notice("Codex compacted the conversation."))
            case "model/rerouted", {"fromModel": asked, "toModel": used}:
                emit(events.notice(f"Codex used {used} in place of {asked}."))
            case "turn/plan/updated", {"plan": steps}:
                emit(items.todo(steps))
            case "error", {"willRetry": True, "error": error}:
                self.messages.end()  # it will say it all again
                emit(events.error(error["message"]))

    def _add_work(self, method: str, params: Json) -> None:
        emit = self._turn.emit
        match method, params:
            case "item/started", {"item": item}:
                self._begin(item, params.get("threadId", ""))
            case "item/completed", {"item": {"id": key} as item} if self.open_items.pop(key, None):
                failed = item.get("status") in ("failed", "declined")
                emit(events.tool_result(key, self._tools[key], items.output(item), failed=failed))
            case "item/commandExecution/terminalInteraction", {"stdin": text} if text:
                key, title = uuid4().hex, f"Type {text.strip() or 'Enter'}"
                given = {"text": text}
                emit(events.tool_call(key, "write_stdin", given, kind="execute", title=title))
                emit(events.tool_result(key, "write_stdin", ""))
            case "account/rateLimits/updated", {"rateLimits": limits}:
                if (windows := items.quota_windows(limits)) not in ([], self._quota):
                    self._quota = windows
                    emit(events.quota(windows))

    def _begin(self, item: Json, thread: str) -> None:
        if item["type"] == "subAgentActivity":
            self._sub_agents[item["agentThreadId"]] = items.agent_name(item)
        if call := items.tool_call(item, self._turn.agent.workdir):
            if thread != self._thread.id:
                call["payload"]["arguments"]["sub_agent"] = self._sub_agents.get(thread, thread)
            self.open_items[item["id"]] = item
            self._tools[item["id"]] = call["payload"]["name"]
            self._turn.emit(call)
