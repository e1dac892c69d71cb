"""A review in an editor with no plugin: comments as diagnostics, and the rest as code actions."""

from pathlib import Path

import pytest
from lsprotocol import types
from pygls.exceptions import JsonRpcException

from tests.git.checkout import POEM, Checkout
from tests.lsp.test_no_plugin import actions, shown, span
from tests.support.sage import until


def at(row):
    return span(row, 0, row, 0)


def retype(editor, document, text):
    versioned = types.VersionedTextDocumentIdentifier(2, document.uri)
    change = types.TextDocumentContentChangeWholeDocument(text)
    params = types.DidChangeTextDocumentParams(versioned, [change])
    editor.notify(types.TEXT_DOCUMENT_DID_CHANGE, params)


def remarks(editor, document):
    found = editor.client.diagnostics.get(document.uri, ())
    return [(each.range.start.line, each.message) for each in found]


def reword(sage, *flags):
    """An agent that has changed two lines of the poem, far apart."""
    body = "sed -i.bak 's/^line 2$/two/; s/^line 18$/eighteen/' poem.txt; rm poem.txt.bak"
    sage.bash("worker", body, "--workdir", sage.cwd, *flags)
    sage.ask("worker", "Spell the numbers")
    return Checkout(sage.agent("worker")["workdir"])


def test_a_worktree_from_its_first_comment_to_landing(sage, window):
    mine = Checkout.new(sage.cwd)
    mine.git("config", "user.name", "A User")
    mine.git("config", "user.email", "user@example.com")
    theirs, editor = reword(sage, "--worktree"), window()
    own = editor.open(mine.root / "poem.txt", POEM)
    editor.run(until(lambda: actions(editor, own, at(0)))["Open worker's version"])
    assert shown(editor) == theirs.root / "poem.txt"
    poem = editor.open(shown(editor), text := theirs.read("poem.txt"))

    retype(editor, poem, text.replace("eighteen", "# @sage worker: Use digits\neighteen"))
    editor.run(actions(editor, poem, at(17))["Make this a review comment for worker"])
    retype(editor, poem, text)
    sage("comment", "worker", "poem.txt:2", "Why?")
    until(lambda: len(remarks(editor, poem)) == 2)
    assert sorted(remarks(editor, poem)) == [
        (1, "You, to worker: Why?"),
        (17, "You, to worker: Use digits"),
    ]
    offered = actions(editor, poem, at(1), editor.client.diagnostics[poem.uri])
    assert not [title for title in offered if title.startswith("Fix")]
    editor.run(offered["Delete the comment “Why?”"])
    until(lambda: len(remarks(editor, poem)) == 1)
    sent = editor.run(actions(editor, poem, at(1))["Send 1 comment to worker"])
    assert "Use digits" in sage.finish(sent["task"])["text"]
    until(lambda: not remarks(editor, poem))

    keep = actions(editor, poem, at(1))["Keep worker's change (+two)"]
    retype(editor, poem, POEM)
    with pytest.raises(JsonRpcException, match=r"poem\.txt has edits that are not saved"):
        editor.run(keep)
    retype(editor, poem, text)
    editor.run(keep)
    assert mine.read("poem.txt") == POEM.replace("line 2\n", "two\n")
    editor.run(actions(editor, poem, at(1))["Undo the last merge of worker's changes"])
    assert mine.read("poem.txt") == POEM

    stale = actions(editor, poem, at(1))["Merge all worker's changes (1 file)"]
    theirs.write({"unread.txt": "News\n"})
    with pytest.raises(JsonRpcException, match="changed"):
        editor.run(stale)
    editor.run(actions(editor, poem, at(1))["Land worker's changes as a commit"])
    assert mine.git("show", "HEAD:poem.txt") + "\n" == text
    until(lambda: "worker: landed" in editor.messages())


def test_without_a_worktree_only_the_agents_own_hunks_are_offered(sage, window):
    mine = Checkout.new(sage.cwd)
    reword(sage)
    mine.reword(10, "mine")
    editor = window()
    poem = editor.open(Path(mine.root, "poem.txt"), mine.read("poem.txt"))
    assert not [title for title in until(lambda: actions(editor, poem, at(9))) if "(+" in title]
    editor.run(actions(editor, poem, at(17))["Discard worker's change (+eighteen)"])
    assert mine.read("poem.txt") == POEM.replace("line 2\n", "two\n").replace("line 10", "mine")
    until(lambda: "Discarded: poem.txt" in editor.messages())
