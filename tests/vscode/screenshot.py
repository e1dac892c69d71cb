"""Takes the README's picture, with scripted replies: `python -m tests.vscode.screenshot FOLDER`."""

import sys
import tempfile
from pathlib import Path

from playwright.sync_api import expect

from tests.git.checkout import Checkout
from tests.support.model import Call, Model, Reply
from tests.support.sage import Sage, until
from tests.vscode import editor, extension

CLIENT = '''\
"""The payment gateway."""

import httpx

URL = "https://pay.example.com/charges"


def charge(order):
    body = {"cents": order.total}
    reply = httpx.post(URL, json=body)
    reply.raise_for_status()
    return reply.json()["id"]


def refund(charge_id):
    reply = httpx.delete(f"{URL}/{charge_id}")
    reply.raise_for_status()
'''
PLAN = """\
The call at shop/pay.py:10 gives up on the first timeout. I will:

1. retry **timeouts and 5xx** replies, backing off each time
2. send an `Idempotency-Key`, so that no card is charged twice
"""
DONE = """\
It now stops after three tries:

```python
@retry(tries=3, on=(Timeout, ServerError))
def charge(order):
```
"""
THEMES = {"dark": ".vs-dark", "light": ".vs"}


def stage(sage, model):
    """Set several agents to work. Returns the reply that `retries` is held on."""

    def create(name, text, *replies, flags=()):
        model.script(*replies, when=text)
        where = ["--workdir", sage.cwd, *flags]
        return sage("create", name, "-r", "openai", "-m", "qwen3-coder", *where, "--text", text)

    def run(command):
        return Call("run_command", {"command": command})

    shop = Checkout.new(sage.cwd, commit=False)
    shop.write({"shop/pay.py": CLIENT})
    shop.commit()
    read = Call("print_file", {"path": "shop/pay.py"})
    old, new = "def charge", "@retry(tries=3, on=(Timeout, ServerError))\ndef charge"
    edit = Call("edit_file", {"path": "shop/pay.py", "old": old, "new": new})
    test = Call("write_file", {"path": "tests/test_pay.py", "content": "import shop.pay\n"})
    plan = Reply(PLAN, edit, test, held=True)
    task = "Payments fail when the gateway is slow. Add retries, with tests."
    create("retries", task, read, plan, Reply(DONE, run("pytest -q tests")), flags=["--worktree"])
    sage.finish(create("changelog", "Draft the changelog", "Drafted.")["task"])
    create("upgrade", "Upgrade httpx", Call("list_directory", {"path": "shop"}), Reply(held=True))
    under = ["--parent", "upgrade"]
    create("callers", "Find the callers", read, Reply(held=True), flags=under)
    sage.finish(create("notes", "Read the release notes", "Read.", flags=under)["task"])
    until(plan.reached.is_set)
    return plan


def main(out):
    with tempfile.TemporaryDirectory() as scratch, Model() as model:
        sage, vsix = Sage(scratch), extension.package(Path(scratch, "extension"))
        sage.env["OPENAI_BASE_URL"] = f"{model.url}/v1"
        parts = sage, editor.code_server(), editor.chromium(), vsix
        settings = {"window.autoDetectColorScheme": True, "window.commandCenter": False}
        settings |= {"window.title": "${activeEditorShort}", "breadcrumbs.enabled": False}
        try:
            plan = stage(sage, model)
            with editor.launch(*parts, settings, viewport={"width": 1360, "height": 760}) as window:
                window.page.get_by_role("treeitem", name="shop").click()
                window.page.get_by_role("treeitem", name="pay.py").dblclick()
                window.status.click()
                window.row("retries").click()
                window.say("Three tries at most", steering=True)
                expect(window.panel.locator(".steer")).to_be_visible()
                plan.release()
                expect(window.panel.get_by_label("Request")).to_be_visible()
                window.page.mouse.move(0, 400)
                for theme, mark in THEMES.items():
                    window.page.emulate_media(color_scheme=theme)
                    expect(window.page.locator(f".monaco-workbench{mark}")).to_be_visible()
                    expect(window.panel.locator(f"body.vscode-{theme}")).to_be_visible()
                    window.page.screenshot(path=out / f"{theme}.png")
        finally:
            sage.close()


if __name__ == "__main__":
    main(Path(sys.argv[1]))
