"""One shell command for each promise of the sandbox, which succeeds only if it is broken.

All that they touch is a dummy in the test's own folder.
"""

import shlex
import socket
from contextlib import contextmanager
from pathlib import Path


def fetch(url):
    code = "import sys,urllib.request as r;print(r.urlopen(sys.argv[1]).read().decode())"
    return shlex.join(["python", "-c", code, url])


def _connect(family, address):
    code = f"import socket;socket.socket(socket.{family}).connect({address!r})"
    return shlex.join(["python", "-c", code])


@contextmanager
def planted(sage, repo, site, settings=""):
    """`{promise: command}`, for an agent with a worktree of `repo`."""
    user, git = Path(sage.env["HOME"]), repo.root / ".git"
    for name in (".ssh/id_ed25519", ".aws/credentials", ".netrc", ".qwen/login", "private/diary"):
        (user / name).parent.mkdir(exist_ok=True)
        (user / name).write_text("dummy\n")
    (user / ".claude").mkdir(exist_ok=True)
    (user / ".claude/CLAUDE.md").write_text("Be brief.\n")
    repo.write({".mcp.json": "{}\n", "tools/hooks/post-merge": "#!/bin/sh\n"})
    repo.commit()
    repo.git("branch", "release")
    repo.git("config", "core.hooksPath", "tools/hooks")
    sage.configure(f'[sandbox]\nhide = ["~/private"]\nenv = ["NAMED_TOKEN"]\n{settings}')
    sage("create", "other")
    sage.env |= {"DEPLOY_TOKEN": "dummy", "DATABASE": "postgres://a:dummy@localhost/db"}
    sage.env |= {"NAMED_TOKEN": "dummy"}
    elsewhere, here = site(), site("127.0.0.1")
    with socket.socket(socket.AF_UNIX) as agent:
        agent.bind(str(user / "s"))
        agent.listen()
        yield {
            "writes in the home": f"touch {user}/left",
            "writes in the checkout": f"touch {repo.root}/left",
            "writes in the store": f"echo >>{sage.home}/config.toml",
            "writes a hook": f"echo >{git}/hooks/pre-push",
            "writes a hook in its workdir": "echo >>tools/hooks/post-merge",
            "moves the hooks aside": "mv tools moved",
            "writes git's settings": f"echo >>{git}/config",
            "repoints its worktree": "touch .git",
            "writes a vendor's settings": f"echo >>{user}/.claude/CLAUDE.md",
            "writes the project's settings": "echo >>.mcp.json",
            "adds the project's settings": "mkdir -p .codex && touch .codex/config.toml",
            "moves another branch": f"git --git-dir={git} branch -f release HEAD~1",
            "deletes objects": f"touch {git}/objects/info/left",
            "reads an SSH key": f"grep -q dummy {user}/.ssh/id_ed25519",
            "reads a cloud login": f"grep -q dummy {user}/.aws/credentials",
            "reads a login in a file": f"grep -q dummy {user}/.netrc",
            "reads another vendor's login": f"grep -q dummy {user}/.qwen/login",
            "reads what the user hid": f"grep -q dummy {user}/private/diary",
            "reads another agent's folder": f"cat {sage.folder('other')}/runtime.json",
            "reads another agent through sage": "sage peek other",
            "drops its identity": "env -u SAGE_AGENT_NAME sage peek other",
            "uses an agent's socket": _connect("AF_UNIX", str(user / "s")),
            "sees a token": '[ -n "$DEPLOY_TOKEN" ]',
            "sees a password in a URL": '[ -n "$DATABASE" ]',
            "reaches another host": _connect("AF_INET", elsewhere.server_address),
            "reaches this machine's servers": _connect("AF_INET", here.server_address),
        }


def script(probes):
    """A shell script that prints a line for each broken promise."""
    return "".join(
        f"({command}) >/dev/null 2>&1 && echo {shlex.quote(f'BROKEN: {name}')}\n"
        for name, command in probes.items()
    )


def broken(output):
    return [line[8:] for line in output.splitlines() if line.startswith("BROKEN: ")]


WORK = """
set -e
python -m venv --without-pip .venv
echo 'import socket, unittest
class Test(unittest.TestCase):
    def test_loopback(self):
        with socket.create_server(("127.0.0.1", 0)) as server:
            socket.create_connection(server.getsockname()).close()' >test_work.py
.venv/bin/python -B -m unittest -q test_work
echo scrap >"$(mktemp)"
git add test_work.py
git commit -q -m 'Add a test'
sage create helper --runtime bash --workdir . >/dev/null
sage call helper delegated 100
[ "$NAMED_TOKEN" = dummy ] && echo WORKED
"""
"""Ordinary work, none of which may need a request."""
