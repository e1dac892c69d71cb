"""One story, told through each door, in which every released field gets a value.

It uses only what the release had, and nothing but the doors. Whatever is noted while a task runs
is noted while that task waits, so that the same fields are null each time.
"""

import json

from tests.git.checkout import Checkout
from tests.support import lsp_client, mcp_client, puppet
from tests.support.sage import until

LEAD = """#!
turn.emit(events.resume("conversation"))
turn.emit(events.thinking("hmm"))
turn.emit(events.progress("fetching", 1, 2))
turn.emit(events.error("a notice"))
turn.emit(events.usage(10, 5, 0.25))
say("long " * 3000)
turn.emit(events.tool_call("c1", "Write", {}))
(turn.agent.workdir / "lead.txt").write_text("mine")
turn.emit(events.tool_result("c1", "Write", "it failed", failed=True))
await turn.ask(Request("Bash", "make", paths=["Makefile"]))
await anext(turn.steers())
await gate("build")
say("long " * 3000)
"""
WORKER = """#!
(turn.agent.workdir / "new.txt").write_text("a line of text\\n" * 1000)
turn.emit(events.usage(10, 5, 0.25))
say("written")
"""
OUTAGE = """#!
raise Unavailable("it is down")
"""


def prepare(sage, model):
    puppet.install(sage)
    sage.env |= {"OLLAMA_HOST": model.url, "OPENAI_BASE_URL": f"{model.url}/v1"}
    project = Checkout.new(sage.cwd)
    project.git("config", "user.name", "A User")
    project.git("config", "user.email", "user@example.com")
    return project


def every_verb(sage, project, call, while_asking=lambda: None):
    """`call(verb, **arguments)` goes through the door, and notes the answer."""
    call("create", name="lead", runtime="puppet", model="m", workdir=".")
    first = sage.send("lead", LEAD)
    (request,) = call("wait", tasks=[first], timeout=100)["tasks"][0]["requests"]
    until(lambda: sage.history("lead", "approval"))
    placed = {"runtime": "puppet", "model": "m", "parent": "lead", "worktree": True}
    worker = call("create", name="w", **placed, text=WORKER, verify="true", after=[first])

    queued = call("send", agent="lead", text="later")["id"]
    call("cancel", task=queued)
    call("retry", task=queued)
    sage("cancel", queued)
    call("result", task=queued)
    call("result", task=first)
    call("status")
    call("peek", agent="lead")
    while_asking()
    call("approve", request=request["id"], allow=False)
    call("steer", agent="lead", text="be brief")
    call("status")
    call("wait", tasks=[first], timeout=0.1)
    (sage.cwd / "build").touch()
    call("wait", tasks=[first, worker["task"], queued], timeout=100)
    call("result", task=first)
    call("tasks")
    call("usage")
    _review(sage, project, call, Checkout(worker["workdir"]))

    call("race", text=WORKER.replace("new.txt", "race.txt"), runtimes=["puppet"])
    call("start", agent="w")
    call("stop", agent="w")
    call("remove", agent="twin", force=True)
    call("doctor")
    call("trace", agent="w", limit=1)
    call("clean")


def _review(sage, project, call, worktree):
    call("history", agent="w")
    call("fork", agent="w", name="twin")
    call("rewind", agent="w", to=0, files=True)
    call("rewind", agent="w", undo=True)
    Checkout.new(worktree.root / "nested")
    call("diff", agent="w")
    call("diff", agent="w", path="new.txt")
    call("merge", agent="w", commit=True)
    project.reword(1, "the user's")
    worktree.reword(1, "the agent's")
    sage.finish(call("merge", agent="w", resolve=True)["task"])


def cli(sage, model, fields):
    def call(verb, **arguments):
        answer = sage(verb, *_flags(arguments), code=None)
        return fields.add(f"verb {verb}", answer)

    def command(name, *words):
        return fields.add(f"cli {name}", sage(name, *words))

    every_verb(sage, prepare(sage, model), call)
    sage.send("cli", "for the person")
    for name in ("init", "ls", "inbox"):
        command(name)
    command("call", "lead", "hello")
    command("run", "-r", "puppet", WORKER.replace("new.txt", "run.txt"))
    command("logs", "lead")
    command("tool", "add", "mine", "poem.txt")
    command("completion", "bash")
    command("setup", "cursor")
    command("restart", "w")
    command("stop", "--all")
    with sage.popen("attach", "lead", "--json") as attached:
        streamed = json.loads(attached.stdout.readline())
        attached.kill()
    fields.add("cli attach", streamed | {"payload": {}})
    _events_and_trace(sage, fields)


def _events_and_trace(sage, fields):
    sage("create", "down", "-r", "puppet", "--fallback", "deaf")
    (sage.folder("down") / "inbox/bad.json").write_text("[]")
    assert sage.ask("down", OUTAGE)["status"] == "failed"
    until((sage.folder("down") / "inbox/rejected/bad.json").exists)
    for agent in ("lead", "w", "down"):
        for event in sage.history(agent):
            fields.add(f"event {event['type']}", event)
    for entry in sage("trace", "-n", 500)["entries"]:
        fields.add(f"trace {entry['type']}", entry)
    fields.add("cli rm", sage("rm", "down"))


def _flags(arguments):
    for name, value in arguments.items():
        if isinstance(value, bool):
            yield f"--{name}" if value else f"--no-{name}"
        else:
            yield from (f"--{name}={each}" for each in (value if type(value) is list else [value]))


def mcp(sage, model, fields):
    project = prepare(sage, model)
    server = mcp_client.stdio(sage, "--max-permissions", "full")
    with mcp_client.connected(server) as session:
        tools = {tool.name: tool for tool in session.request("list_tools").tools}
        for name, tool in tools.items():
            fields.add_schema(f"mcp-schema {name}", tool.output_schema)

        def call(verb, **arguments):
            tool = "spawn" if verb == "create" else verb
            arguments.pop("parent", None)
            return fields.add(f"mcp {tool}", session(tool, **arguments)) if tool in tools else None

        every_verb(sage, project, call)


def lsp(sage, model, fields):
    project = prepare(sage, model)
    with lsp_client.editor(sage, options=lsp_client.PLUGIN) as editor:

        def call(verb, **arguments):
            return fields.add(f"verb {verb}", editor(verb, **arguments))

        def while_asking():
            editor("subscribe")
            until(lambda: editor.agents()["lead"]["last"] and editor.agents()["lead"]["requests"])
            fields.add("lsp sage/agents", editor.heard["sage/agents"][-1])
            for form in ("events", "markdown", "pieces"):
                editor("subscribe", agent="lead", format=form)
                batches = editor.heard["sage/events"]
                until(lambda: batches and form in batches[-1])  # noqa: B023
                fields.add(f"lsp sage/events {form}", batches[-1])
            editor("unsubscribe", agent="lead")
            editor("open", agent="lead")
            fields.add("lsp sage/open", until(lambda: editor.heard["sage/open"])[0])
            fields.add("lsp runtimes", editor("runtimes"))

        every_verb(sage, project, call, while_asking)


TOURS = {
    "cli": (cli, ["verb", "cli", "event", "trace"]),
    "mcp": (mcp, ["mcp", "mcp-schema"]),
    "lsp": (lsp, ["verb", "lsp"]),
}
"""Each door's tour, and the sections of `fields.txt` that it answers for."""
