"""A review like a pull request's: hunk by hunk, with comments, and on to a commit."""

import pytest
from playwright.sync_api import expect

from tests.git.checkout import POEM, Checkout
from tests.support import tools
from tests.support.github import PROJECT, github
from tests.support.model import Call, Reply
from tests.support.sage import until

pytestmark = pytest.mark.timeout(900)


def reword(old, new):
    return Call("edit_file", {"path": "poem.txt", "old": f"{old}\n", "new": f"{new}\n"})


def write(path, content):
    return Call("write_file", {"path": path, "content": content})


@pytest.fixture
def pulls(sage):
    sage.link(tools.conda("gh=2.102.0") / "gh")
    with github() as (env, opened):
        sage.env |= env | {"NO_PROXY": "127.0.0.1"}
        yield opened


def test_from_the_first_hunk_to_the_last_commit(launch, sage, model, pulls):
    mine = Checkout.new(sage.cwd)
    mine.git("config", "user.name", "A User")
    mine.git("config", "user.email", "user@example.com")
    edits = reword("line 2", "two"), reword("line 10", "ten"), reword("line 18", "eighteen")
    model.script(Reply("", *edits), "Spelled.")
    flags = ["-r", "openai", "-m", "m", "--workdir", sage.cwd]
    sage("create", "worker", *flags, "--worktree")
    sage.ask("worker", "Spell the numbers")
    theirs = Checkout(sage.agent("worker")["workdir"])
    with launch() as editor:
        expect(editor.status).to_be_visible()
        editor.status.click()
        keep_and_discard(editor, mine, theirs)
        comment_and_send(editor, sage, model)
        merge_only_what_was_seen_and_saved(editor, mine)
        sync_and_land(editor, sage, model, mine, theirs)
        open_a_pull_request(editor, sage, mine, theirs, pulls)
        sage("create", "beside", *flags)
        decide_beside_my_own_edit(editor, sage, model, mine)


def keep_and_discard(editor, mine, theirs):
    editor.act("worker", "Review Changes")
    expect(editor.hunk_buttons("Keep")).to_have_count(3)
    editor.hunk_buttons("Keep").first.click()
    expect(editor.hunk_buttons("Keep")).to_have_count(2)
    assert mine.read("poem.txt") == POEM.replace("line 2\n", "two\n")
    editor.hunk_buttons("Discard").last.click()
    expect(editor.hunk_buttons("Keep")).to_have_count(1)
    expect(editor.changed_line("eighteen")).to_have_count(0)
    assert theirs.read("poem.txt") == mine.read("poem.txt").replace("line 10", "ten")


def comment_and_send(editor, sage, model):
    model.script(write("notes.md", "Ten is a word.\n"), "Noted.")
    threads = editor.page.locator(".review-widget")
    editor.start_a_comment("ten")
    expect(threads.locator(".monaco-editor.focused")).to_be_visible()
    editor.page.keyboard.type("Say why")
    threads.locator(".monaco-button", has_text="Comment").click()
    (comment,) = until(lambda: sage("review", "worker")["comments"])
    assert (comment["path"], comment["start"], comment["text"]) == ("poem.txt", 10, "Say why")
    sage("comment", "worker", "poem.txt:11", "From a terminal")
    expect(threads.locator(".comment-body")).to_have_text(["Say why", "From a terminal"])
    editor.snap("review")
    editor.page.locator(".editor-actions").get_by_role("button", name="Send Comments").click()
    expect(editor.panel.get_by_role("log")).to_contain_text("Noted.")
    assert all(each in model.requests[-2].news for each in ("Say why", "From a terminal"))
    expect(editor.row("worker")).to_contain_text("done")


def merge_only_what_was_seen_and_saved(editor, mine):
    editor.command("Sage: Merge Changes")
    expect(editor.notice("has changed more since you opened its review")).to_be_visible()
    editor.clear_notices()
    expect(editor.hunk_buttons("Keep")).to_have_count(2)
    editor.changed_line("Ten is a word.").click()
    editor.page.keyboard.press("End")
    editor.page.keyboard.type(" Mine.")
    editor.command("Sage: Merge Changes")
    editor.confirm("Save and Continue")
    editor.pick("Merge and commit")
    editor.answer("The commit's message", "Spell ten")
    expect(editor.notice("from worker")).to_be_visible()
    assert mine.git("log", "-1", "--format=%s") == "Spell ten"
    assert mine.git("show", "HEAD:notes.md") == "Ten is a word. Mine."
    expect(editor.tab("Changes by worker")).to_have_count(0)
    editor.clear_notices()


def sync_and_land(editor, sage, model, mine, theirs):
    mine.write({"later.txt": "Later\n"})
    mine.commit()
    editor.row("worker").click(button="right")
    editor.choose("Sync with My Checkout")
    expect(editor.notice("Brought 1 file to worker")).to_be_visible()
    assert theirs.read("later.txt") == "Later\n"
    model.script(write("last.txt", "Last\n"), "Written.")
    sage.ask("worker", "Write the last file")
    editor.row("worker").click(button="right")
    editor.choose("Land")
    expect(editor.picker.locator(".quick-input-count")).to_have_text("1 Selected")
    editor.picker.get_by_role("button", name="OK").click()
    editor.pick("Test first")
    editor.answer("must pass", "test -f last.txt")
    editor.pick("Land 1 agent")
    expect(editor.notice("worker: landed")).to_be_visible()
    assert mine.git("show", "HEAD:last.txt") == "Last"
    editor.clear_notices()


def open_a_pull_request(editor, sage, mine, theirs, pulls):
    mine.git("clone", "-q", "--bare", ".", sage.root / "remote.git")
    mine.git("remote", "add", "origin", sage.root / "remote.git")
    mine.git("remote", "add", "github", PROJECT)
    theirs.write({"public.txt": "Public\n"})
    editor.row("worker").click(button="right")
    editor.choose("Open a Pull Request")
    editor.pick("As a draft")
    editor.answer("The commit's message", "Go public")
    expect(editor.notice(f"{PROJECT}/pull/1")).to_be_visible()
    assert [(each["title"], each["draft"]) for each in pulls] == [("Go public", True)]
    editor.clear_notices()


def decide_beside_my_own_edit(editor, sage, model, mine):
    model.script(Reply("", reword("ten", "10"), reword("line 18", "18")), "Shortened.")
    sage.ask("beside", "Use digits")
    mine.reword(4, "mine")
    editor.act("beside", "Review Changes")
    expect(editor.hunk_buttons("Keep")).to_have_count(2)
    editor.hunk_buttons("Keep").first.click()
    expect(editor.hunk_buttons("Discard")).to_have_count(1)
    editor.hunk_buttons("Discard").click()
    expect(editor.tab("Changes by beside")).to_have_count(0)
    assert {"mine", "10", "line 18"} <= set(mine.read("poem.txt").split("\n"))
