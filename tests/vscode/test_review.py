"""Worktrees, review and time travel, in one window on two folders."""

import json
from pathlib import Path

import pytest
from playwright.sync_api import expect

from sage_core.history.log import append
from sage_core.protocol import events
from tests.git.checkout import Checkout
from tests.support.model import Call, Reply
from tests.support.sage import until

pytestmark = pytest.mark.timeout(900)


def edit(old, new):
    return Call("edit_file", {"path": "src/app.py", "old": old, "new": new})


def held(text):
    return Reply(text, held=True)


def test_from_a_worktree_to_a_fork(launch, sage, model):
    mine = Checkout.new(sage.cwd)
    sage.configure('runtime = "openai"')
    (first := sage.root / "first").mkdir()
    with launch(folders=[first, sage.cwd]) as editor:
        theirs = create_in_a_worktree(editor, sage, model)
        review_and_merge(editor, mine)
        hand_back_a_conflict(editor, model, mine)
        rewind_and_undo(editor, theirs)
        fork_and_remove(editor, sage)
        cut_and_grow_the_history_by_hand(editor, sage)
        use_a_lens_and_a_code_action(editor, sage, mine)


def create_in_a_worktree(editor, sage, model):
    notes = Call("write_file", {"path": "my nötes.md", "content": "Fresh notes\n"})
    model.script(Reply("", edit("print(1)", "print(2)"), notes), last := held("First answer."))
    expect(editor.status).to_be_visible()
    editor.status.click()
    editor.command("Sage: New Agent")
    editor.pick("project")
    editor.pick("Name")
    editor.answer("Its name", "worker")
    editor.pick("Model")
    editor.answer("Its model", "scripted")
    editor.pick("Create in a worktree")
    editor.say("First task")
    editor.see_through("worker", last)
    return Checkout(sage.agent("worker")["workdir"])


def review_and_merge(editor, mine):
    editor.act("worker", "Review Changes")
    diff = editor.page.locator(".multiDiffEditor")
    expect(diff.locator(".editor.original", has_text="print(1)")).to_be_visible()
    expect(diff.locator(".editor.modified", has_text="print(2)")).to_be_visible()
    expect(diff.locator(".editor.modified", has_text="Fresh notes")).to_be_visible()
    assert mine.read("src/app.py") == "print(1)\n"
    editor.command("Sage: Merge Changes")
    editor.pick("Merge")
    expect(editor.notice("Merged 2 files from worker")).to_be_visible()
    assert mine.read("src/app.py") == "print(2)\n"
    editor.clear_notices()
    editor.row("worker").click()


def hand_back_a_conflict(editor, model, mine):
    second, third = held("Second answer."), held("Third answer.")
    resolution = Call("write_file", {"path": "src/app.py", "content": "print(3)\n"})
    model.script(edit("print(2)", "print(3)"), second, resolution, third)
    mine.write({"src/app.py": "print('mine')\n"})
    editor.say("Second task")
    editor.see_through("worker", second)
    editor.panel.get_by_role("button", name="Merge").click()
    editor.notice("conflicts in src/app.py").get_by_role("button", name="Resolve").click()
    editor.see_through("worker", third)
    assert "Resolve the conflicts in: src/app.py" in model.requests[-2].news
    assert mine.read("src/app.py") == "print('mine')\n"


def rewind_and_undo(editor, theirs):
    answers = editor.panel.locator(".prose")
    editor.panel.get_by_role("button", name="Rewind").click()
    editor.pick("Before turn 2")
    editor.pick("Memory and files")
    expect(editor.dialog).to_contain_text("Forgets turn 2: Second task")
    expect(editor.dialog).to_contain_text("Restores src/app.py")
    assert "print(3)" in theirs.read("src/app.py")
    editor.confirm("Rewind")
    expect(answers).to_have_text(["First answer."])
    expect(editor.notice("Restored")).to_be_visible()
    assert theirs.read("src/app.py") == "print(2)\n"
    editor.panel.get_by_role("button", name="Rewind").click()
    editor.pick("Undo")
    editor.confirm("Undo")
    expect(answers).to_have_text(["First answer.", "Second answer.", "Third answer."])
    until(lambda: "print(3)" in theirs.read("src/app.py"))


def fork_and_remove(editor, sage):
    editor.panel.get_by_role("button", name="Fork").click()
    editor.pick("Before turn 3")
    editor.pick("openai")
    until(lambda: len(sage("status")["agents"]) == 2)
    (fork,) = (each for each in sage("status")["agents"] if each["name"] != "worker")
    expect(editor.page.get_by_role("tab", name=fork["name"], selected=True)).to_be_visible()
    expect(editor.page.locator("iframe.webview:visible")).to_have_count(1)
    expect(editor.panel.locator(".prose")).to_have_text(["First answer.", "Second answer."])

    for button, refused in ("Remove", True), ("Remove with Unmerged Work", False):
        editor.row(fork["name"]).click(button="right")
        editor.choose("Remove Agent")
        editor.confirm(button)
        if refused:
            expect(editor.notice("“Remove with Unmerged Work”")).to_be_visible()
    expect(editor.page.get_by_role("tab", name=fork["name"])).to_have_count(0)
    until(lambda: not Path(fork["workdir"]).exists())
    editor.clear_notices()


def cut_and_grow_the_history_by_hand(editor, sage):
    def line(number):
        return json.dumps({"type": "message", "source": "user", "payload": {"text": f"#{number}"}})

    history, said = sage.folder("worker") / "history.jsonl", editor.panel.locator(".said")
    draft = history.with_suffix(".new")
    draft.write_text("".join(f"{line(number)}\n" for number in range(1, 301)))
    draft.replace(history)
    expect(said).to_have_count(200)
    expect(said.last).to_be_in_viewport()
    editor.panel.get_by_role("button", name="Show earlier").click()
    expect(said).to_have_count(300)
    with history.open("a") as file:
        print(line(301), file=file)
    expect(said).to_have_count(301)
    expect(said.nth(100)).to_be_in_viewport()  # a reader who has scrolled up stays put

    history.write_text(f"{line(1)}\n")
    expect(said).to_have_text(["#1"])

    output = [f"line {number}" for number in range(500)]
    for each in output:
        append(history, [events.token(f"{each}\n")])
    prose = editor.panel.locator(".prose")
    expect(prose).to_contain_text(output[-1])
    assert list(filter(None, prose.inner_text().split("\n"))) == output


def use_a_lens_and_a_code_action(editor, sage, mine):
    """Each makes its agent in the file's folder, which is not the window's first."""
    sage.configure('runtime = "bash"')
    mine.write({"todo.txt": "alpha\nbeta\n# @sage echo: say it back\n"})
    editor.press("Control+p")
    editor.picker.locator("input[type=text]").fill(str(sage.cwd / "todo.txt"))
    editor.pick("todo.txt")
    editor.lens("Create echo and send").click()
    expect(editor.lens("Open echo (done)")).to_be_visible()

    editor.page.locator(".view-line", has_text="alpha").get_by_text("alpha").dblclick()
    editor.code_action("Explain with a new agent")
    expect(editor.page.get_by_role("tab", name="bash", selected=True)).to_be_visible()
    made = [each["workdir"] for each in sage("status")["agents"] if each["runtime"] == "bash"]
    assert made == [str(sage.cwd)] * 2
