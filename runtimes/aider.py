"""aider, which has no protocol: its text, with its event log printed in between."""

import os
import re
import uuid
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import orjson

from sage_core.runtime import (
    Agent,
    Capabilities,
    Footprint,
    Request,
    ResumeLost,
    SageError,
    Turn,
    events,
)
from sage_core.runtime.failures import diagnose

PROGRAM = "aider"
CAPABILITIES = Capabilities(program=PROGRAM, levels=("read-only", "edit", "full"))

FLAGS = """--no-pretty --no-fancy-input --no-analytics --analytics-log=/dev/stdout --encoding=utf-8
--no-check-update --no-show-release-notes --no-show-model-warnings --no-detect-urls --no-gitignore
--no-auto-commits --no-dirty-commits --no-suggest-shell-commands --restore-chat-history"""
LEVEL_FLAGS = {
    "read-only": "--no-auto-lint --no-auto-test --chat-mode=ask --dry-run",
    "edit": "--no-auto-lint --no-auto-test",
}
_IN_SANDBOX = "aider"
ENV = {"PYTHONUNBUFFERED": "1", "PYTHONIOENCODING": "utf-8", "COLUMNS": "100000"}
YES_ALWAYS = re.compile(r"^yes-always:\W*(true|yes|on)", re.MULTILINE | re.IGNORECASE)

QUESTION = re.compile(r"(.*) \(Y\)es/\(N\)o\S*(?: all| ask again|/\S+)* \[(?:Yes|No)\]: ")
ABOUT_A_FILE = ("Add file to the chat?", "Create new file?", "Allow edits to file")
ABOUT_GOING_ON = ("Edit the files?", "Attempt to fix")
EVENT = '{"event": "'
THINKING, ANSWER = "► **THINKING**", "► **ANSWER**"
TROUBLE = re.compile(
    r"litellm\.\w+: |^(Your estimated chat context|Empty response received|No LLM model"
    r"|Model \S+ has hit a token limit|Only \d+ reflections allowed)"
)
RETRY = re.compile(r"Retrying in [\d.]+ seconds\.\.\.")
OWN_LINE = re.compile(r"Tokens: \S+ sent.* received\..*|Cost: \$\S+ message.*|-{12}|-{14}")
OPENINGS = (
    *(EVENT, THINKING, ANSWER, "Tokens: ", "Cost: $", "-" * 14, "Retrying in "),
    *("litellm.", "Your estimated ", "Empty response ", "Model "),
)
"""How aider's own lines begin. Text that may become one waits for the end of its line."""


def footprint(agent: Agent) -> Footprint:
    """It can use any provider, so its service is where a variable points, or one of the usual."""
    chosen = [url for name, url in agent.env.items() if name.endswith("_API_BASE")]
    return Footprint(
        hosts=["api.openai.com", "api.anthropic.com", "openrouter.ai", *chosen],
        variables=["AIDER_*", "OPENAI_*", "ANTHROPIC_*", "OPENROUTER_*"],
        private=["~/.aider/"],
        read=["~/.aider.conf.yml", "~/.aider/caches", "~/.aider/oauth-keys.env"],
        write=[f"{agent.state}/{_IN_SANDBOX}/"],
        env={"LITELLM_LOCAL_MODEL_COST_MAP": "True"},
    )


def _state(agent: Agent) -> Path:
    """From a sandbox it must not write beside the files of a fallback, which could be links."""
    return agent.state / _IN_SANDBOX if agent.sandboxed else agent.state


async def start(agent: Agent) -> None:
    agent.which(PROGRAM, "uv tool install --python 3.12 aider-chat")
    if agent.permissions == "edit":
        for folder in (Path(agent.env.get("HOME", "")), _repository(agent), agent.workdir):
            settings = (folder or agent.workdir) / ".aider.conf.yml"
            if settings.is_file() and YES_ALWAYS.search(settings.read_text(errors="replace")):
                raise SageError(
                    f"yes-always in {settings} lets aider edit outside its folder",
                    hint="take it out, or set its permissions to full",
                )


async def inject(turn: Turn) -> None:
    agent = turn.agent
    chat, message = _state(agent) / "chat.md", turn.scratch / "message.md"
    if not turn.resume:
        chat.unlink(missing_ok=True)
    elif not chat.exists():
        raise ResumeLost("aider's chat history is gone")
    message.write_text(f"\n{turn.prompt}", "utf-8")  # a leading / or ! would be a command
    argv = [PROGRAM, *FLAGS.split(), *LEVEL_FLAGS.get(agent.permissions, "").split()]
    argv += [f"--message-file={message}", f"--chat-history-file={chat}"]
    argv += [f"--input-history-file={turn.scratch / 'input'}"]
    argv += [f"--model={agent.model}"] if agent.model else []
    env = ENV | {"AIDER_YES_ALWAYS": "false"}
    if "--auto-commits" not in agent.args:  # given no name, it saves one in the repository
        identity = turn.scratch / "identity"
        identity.write_text("[user]\nname = aider\nemail = aider\n")
        env["GIT_CONFIG"] = str(identity)
    repository = _repository(agent)
    if repository and agent.sandboxed and (repository / ".git").is_dir():
        repository = None  # git can only read there, and aider drops an edit that it cannot stage
    reader = Reader(turn, repository or agent.workdir)
    with ExitStack() as cleanup:
        if repository:
            cleanup.enter_context(_cache_outside(repository, _state(agent) / "tags"))
        else:
            argv.append("--no-git")
        turn.emit(events.resume(chat.name))
        async with turn.spawn([*argv, *agent.args], env) as child:
            async for text in child.text():
                if question := reader.feed(text):
                    await child.send("y\n" if await reader.allows(question) else "n\n")
            status = await child.wait()
    if status or reader.trouble or not reader.answered:  # it exits 0 even if no model answered
        said = reader.trouble or child.stderr[-2000:] or "\n".join(reader.recent)
        raise diagnose(PROGRAM, said or f"exited with {status}", "set your provider's API key")


class Reader:
    """Parts the model's words from aider's own, by the events that aider logs around them."""

    def __init__(self, turn: Turn, root: Path) -> None:
        self.turn = turn
        self.root = root
        self.answered = False
        self.trouble = ""
        self.recent: deque[str] = deque(maxlen=5)
        self._line = ""
        self._passed = 0  # how much of the line has been emitted
        self._gap = ""  # what is the model's only if more of its words follow
        self._voice: str | None = None
        self._begun = False

    def feed(self, text: str) -> str | None:
        """Take more output. If aider now waits for an answer, return its question."""
        *lines, rest = (self._line + text).split("\n")
        for line in lines:
            self._take(line)
            self._passed = 0
        self._line = rest
        quoted = self._voice and not self.trouble  # aider asks nothing while its model speaks
        if not quoted and rest.endswith("]: ") and (question := QUESTION.fullmatch(rest)):
            self._line, self._passed = "", 0
            return question[1]
        if not any(opening.startswith(rest[: len(opening)]) for opening in OPENINGS):
            self._say(rest[self._passed :])
            self._passed = len(rest)
        return None

    async def allows(self, question: str) -> bool:
        """No is the answer to all that would open a browser, install or log in."""
        if not question.startswith(ABOUT_A_FILE):
            return question.startswith(ABOUT_GOING_ON)
        path = os.path.normpath(self.root / self.recent[-1])
        if self.turn.agent.permissions == "read-only":
            return await self.turn.ask(Request("read", f"read {path}", "read", [path]))
        return await self.turn.ask(Request("edit", f"edit {path}", "edit", [path]))

    def _take(self, line: str) -> None:
        if line.startswith(EVENT) and self._logged(line):
            return
        if trouble := TROUBLE.search(line):  # it may follow a reply that broke off in mid-line
            self.trouble = line[trouble.start() :]
        if TROUBLE.match(line) and not self._begun:
            self._switch(None)
        elif self.trouble and RETRY.fullmatch(line):
            self.turn.emit(events.error(f"{self.trouble} ({line})"))
            self.trouble = ""
            self._switch("token")
        elif line in (THINKING, ANSWER):
            self._switch("thinking" if line == THINKING else "token")
        elif not self._voice and line.startswith("Applied edit to "):
            call, path = uuid.uuid4().hex, line.removeprefix("Applied edit to ")
            self.turn.emit(events.tool_call(call, "edit", {"path": path}, kind="edit"))
            self.turn.emit(events.tool_result(call, "edit", line))
        elif OWN_LINE.fullmatch(line):
            self._gap += f"{line}\n"
        else:
            self._say(line[self._passed :])
            self._gap += "\n"
        if line:
            self.recent.append(line)

    def _logged(self, line: str) -> bool:
        with suppress(ValueError):
            match orjson.loads(line):
                case {"event": "message_send_starting"}:
                    self.answered = False
                    self._switch("token")
                case {"event": "message_send", "properties": spent}:
                    self.answered = True
                    if self._begun:  # the reply is whole, so it only quoted any trouble
                        self.trouble = ""
                    self._switch(None)
                    tokens = spent["prompt_tokens"], spent["completion_tokens"]
                    self.turn.emit(events.usage(*tokens, spent["cost"] or None))
                case {"user_id": _}:
                    pass
                case _:
                    return False
            return True
        return False

    def _switch(self, voice: str | None) -> None:
        if self._voice == "token" and self._begun:
            self.turn.emit(events.message_complete())
        self._voice, self._begun = voice, False

    def _say(self, text: str) -> None:
        if text and self._voice:
            speak = events.token if self._voice == "token" else events.thinking
            self.turn.emit(speak(self._gap + text if self._begun else text))
            self._gap, self._begun = "", True


def _repository(agent: Agent) -> Path | None:
    folders = (agent.workdir, *agent.workdir.parents)
    return next((folder for folder in folders if (folder / ".git").exists()), None)


@contextmanager
def _cache_outside(repository: Path, store: Path) -> Iterator[None]:
    """aider has no setting for where it caches its map of the code, so a link leads it away."""
    link = repository / ".aider.tags.cache.v4"
    store.mkdir(exist_ok=True)
    with suppress(OSError):  # the user's own cache, or another agent's link, will do
        link.symlink_to(store)
    try:
        yield
    finally:
        if link.is_symlink() and link.readlink() == store:
            link.unlink()
