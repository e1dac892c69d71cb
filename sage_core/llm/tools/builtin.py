"""The built-in tools. `list_directory`, `print_file` and `fetch_url` are llayer's."""

import html
import os
import re
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

import anyio

from sage_core.base.errors import SageError
from sage_core.base.json import Json
from sage_core.base.text import decode, encoding_of, printable
from sage_core.llm.tools.disk import BYTES, Disk
from sage_core.process.spawner import Confinement, Spawner
from sage_core.protocol.hosts import Host
from sage_core.runtime import Request, Turn

SECONDS = 120
RESULT_CHARACTERS = 16_000


class Workplace(NamedTuple):
    """Where tools act, and within what bounds."""

    workdir: Path
    env: Mapping[str, str]
    level: str
    ask: Callable[[Request], Awaitable[bool]]
    seconds: int = SECONDS
    room: int = RESULT_CHARACTERS
    """The characters that a result may take."""
    seen: set[Path] | None = None
    """For a model that would write over a file unread: the files that it has read or written."""
    sandbox: Confinement | None = None

    @property
    def spawner(self) -> Spawner:
        return Spawner(self.workdir, self.env, self.sandbox)

    @property
    def disk(self) -> Disk:
        return Disk(self.spawner)

    async def permit(self, request: Request) -> None:
        if not await self.ask(request):
            raise SageError(f"permission was denied for: {request.command}")

    async def locate(self, tool: str, kind: Literal["read", "edit"], path: str) -> Path:
        """The real place of a path, once the tool has permission for it."""
        real = Path(os.path.realpath(self.workdir / os.path.expanduser(path)))
        await self.permit(Request(tool, f"{kind} {real}", kind, [str(real)]))
        return real

    def see(self, file: Path) -> None:
        if self.seen is not None:
            self.seen.add(file)


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    parameters: dict[str, Json]
    run: Callable[..., Awaitable[str]]
    """Takes the workplace, and the arguments by name."""
    optional: Sequence[str] = ()

    @property
    def spec(self) -> Json:
        required = [name for name in self.parameters if name not in self.optional]
        schema = {"type": "object", "properties": self.parameters, "required": required}
        function = {"name": self.name, "description": self.description, "parameters": schema}
        return {"type": "function", "function": function}


def string(description: str) -> Json:
    return {"type": "string", "description": description}


def both_ends(text: str, room: int) -> str:
    """Both ends of a long text, since a command's verdict comes last."""
    if len(text) <= room:
        return text
    return f"{text[: room // 2]}\n[{len(text) - room} characters left out]\n{text[-room // 2 :]}"


async def list_directory(place: Workplace, path: str) -> str:
    names = await place.disk.list(await place.locate("list_directory", "read", path))
    return "\n".join([f"Contents of {path}:", *sorted(names)])


async def print_file(place: Workplace, path: str, line: int = 1) -> str:
    file = await place.locate("print_file", "read", path)
    text = decode(await place.disk.read(file, path))
    place.see(file)
    if "\0" in text:
        raise SageError(f"{path} is not a text file")
    line = max(line, 1)
    *skipped, rest = text.split("\n", min(line - 1, len(text)))
    if len(skipped) < line - 1:
        raise SageError(f"{path} has no line {line}")
    if len(rest) > place.room:
        shown = rest[: place.room].rpartition("\n")[0] or rest[: place.room]
        following = line + shown.count("\n") + 1
        rest = f"{shown}\n[cut short: to go on, print it again with line={following}]"
    return f"Contents of {path}:\n{rest}"


async def write_file(place: Workplace, path: str, content: str) -> str:
    file = await place.locate("write_file", "edit", path)
    if file.exists() and not file.is_file():
        raise SageError(f"{path} is not a file")
    if place.seen is not None and file.exists() and file not in place.seen:
        raise SageError(f"{path} already exists; read it with print_file first")
    place.see(file)
    await place.disk.write(file, content.encode())
    return f"Wrote {path}."


async def edit_file(place: Workplace, path: str, old: str, new: str) -> str:
    """The edit is made on bytes, so the file keeps its encoding, its mark and its line ends."""
    file = await place.locate("edit_file", "edit", path)
    data = await place.disk.read(file, path)
    codec = _codec(data)
    text = data.decode(codec, "surrogateescape")
    crlf = [re.sub(r"\r?\n", "\r\n", each) for each in (old, new)]
    if "\r\n" in text and crlf[0] in text:
        old, new = crlf
    if not old or old not in text:
        raise SageError(f"{path} does not contain `old`; call print_file and copy the text")
    if (found := text.count(old)) > 1:
        raise SageError(f"`old` is in {path} {found} times; add the lines around it")
    await place.disk.write(file, text.replace(old, new).encode(codec, "surrogateescape"))
    return f"Edited {path}."


async def run_command(place: Workplace, command: str) -> str:
    await place.permit(Request("run_command", command))
    return await bash(place, [f"exec 2>&1; {command}"])


async def fetch_url(place: Workplace, url: str) -> str:
    import httpx2

    await place.permit(Request("fetch_url", url, "other"))

    async def check_host(request: httpx2.Request) -> None:
        url = request.url
        host = Host(url.host, url.port or (443 if url.scheme == "https" else 80))
        if place.sandbox and not await place.sandbox.permit(host):
            raise SageError(f"the sandbox does not allow {host}")

    body, hooks = bytearray(), {"request": [check_host]}  # a hook sees each redirection too
    try:
        with anyio.fail_after(place.seconds):
            async with (
                httpx2.AsyncClient(
                    follow_redirects=True, timeout=None, event_hooks=hooks
                ) as client,
                client.stream("GET", url) as response,
            ):
                if response.is_error:
                    raise SageError(f"{url} answered {response.status_code}")
                async for chunk in response.aiter_bytes():
                    body += chunk
                    if len(body) > BYTES // 8:
                        break
    except (httpx2.HTTPError, httpx2.InvalidURL, TimeoutError) as error:
        raise SageError(f"cannot fetch {url}: {str(error) or 'it took too long'}") from None
    text = body.decode(response.encoding or "utf-8", "replace")
    if "html" in response.headers.get("content-type", ""):
        words = re.sub(r"(?is)<(script|style)\b.*?(</\1>|\Z)|<[^<>]*>", " ", text).split()
        text = html.unescape(" ".join(words))
    return both_ends(text, place.room)


def delegation(turn: Turn, runtime: str) -> Tool:
    """A tool that starts a sub-agent like this one. The engine brings its result back."""
    agent = turn.agent
    at_sandbox = agent.sandboxed and agent.permissions == "full"
    alike = {
        "runtime": runtime,
        "model": agent.model,
        "workdir": str(agent.workdir),
        "permissions": "sandbox" if at_sandbox else agent.permissions,
        "options": agent.options,
        "filter": agent.filter,
    }

    async def delegate(_: Workplace, task: str) -> str:
        child = await turn.call("create", alike | {"text": task})
        return f"Started {child['name']}. End your reply, and you will be given its result."

    description = "Give a task to a sub-agent. Use this only if the user asks for sub-agents."
    return Tool("delegate", description, {"task": string("All that it needs to know.")}, delegate)


async def bash(place: Workplace, arguments: Sequence[str], stdin: str = "") -> str:
    """What `bash -c` prints. If it fails, hangs or floods, the error says so and holds that."""
    pieces, size, problem = [], 0, f"was stopped after {place.seconds} seconds"
    with anyio.move_on_after(place.seconds) as limit:
        argv = ["bash", "-c", *arguments]
        async with place.spawner.spawn(argv) as child:
            await child.send(stdin)
            child.close_stdin()
            async for piece in child.text():
                pieces.append(piece)
                if (size := size + len(piece)) > BYTES:
                    problem = f"was stopped after printing {BYTES >> 20} MiB"
                    limit.cancel()
            status = await child.wait()
            limit.deadline = float("inf")
            problem = problem if limit.cancel_called else f"exited with {status}" if status else ""
    output = printable(both_ends("".join(pieces), place.room)).rstrip("\n")
    if problem:
        raise SageError(f"the command {problem}\n{output}\n{child.stderr}".strip())
    return output or "[no output]"


def _codec(data: bytes) -> str:
    """A codec that treats a byte order mark as text, and so puts it back as it was."""
    name = encoding_of(data).removesuffix("-sig")
    if name in ("utf-16", "utf-32"):
        return f"{name}-le" if data[0] == 0xFF else f"{name}-be"
    try:
        data.decode(name)
    except UnicodeDecodeError:
        if name == "utf-8" and data.decode(errors="ignore").isascii():  # not just a stray byte
            return "cp1252"
    return name


_PATH = string("The file's path.")
READING = (
    Tool(
        "list_directory",
        "List the files in a folder.",
        {"path": string("The folder's path, or . for the current one.")},
        list_directory,
    ),
    Tool(
        "print_file",
        "Read a text file.",
        {"path": _PATH, "line": {"type": "integer", "description": "The line to start from."}},
        print_file,
        optional=["line"],
    ),
)
FETCH = Tool("fetch_url", "Read a web page.", {"url": string("Its address.")}, fetch_url)
CHANGING = (
    Tool(
        "write_file",
        "Create a file, or replace all that it holds.",
        {"path": _PATH, "content": string("The whole text of the file.")},
        write_file,
    ),
    Tool(
        "edit_file",
        "Replace one piece of text in a file that you have read.",
        {
            "path": _PATH,
            "old": string("The exact text to replace, which must occur once."),
            "new": string("The text to put in its place."),
        },
        edit_file,
    ),
    Tool(
        "run_command",
        "Run a bash command in the project folder.",
        {"command": string("The command.")},
        run_command,
    ),
)
