"""Tasks written as `@sage` comments, while the file around them changes."""

import pytest
from lsprotocol import types
from pygls.exceptions import JsonRpcException

from tests.lsp.test_no_plugin import hover, span

TASK = "# @sage w: say Hi.\n"


def lenses(editor, document):
    """Each line's first lens."""
    found = editor.request(types.TEXT_DOCUMENT_CODE_LENS, types.CodeLensParams(document))
    return {each.range.start.line: each.command for each in reversed(found)}


def titles(editor, document):
    return [lens.title for _, lens in sorted(lenses(editor, document).items())]


def retype(editor, document, text):
    version = types.VersionedTextDocumentIdentifier(2, document.uri)
    change = types.TextDocumentContentChangeWholeDocument(text)
    params = types.DidChangeTextDocumentParams(version, [change])
    editor.notify(types.TEXT_DOCUMENT_DID_CHANGE, params)


def test_the_same_comment_on_other_code_is_another_task(sage, editor):
    editor("create", name="w")
    document = editor.open(sage.cwd / "a.py", f"{TASK}def get(url):\n\ndef put(url):\n")
    first = sage.finish(editor.run(lenses(editor, document)[0])["id"])

    retype(editor, document, f"def get(url):\n\n{TASK}def put(url):\n")
    assert titles(editor, document) == ["Send to w"]

    edited = f"import os\n{TASK}@retry\ndef get(url: str) -> bytes:\n"
    retype(editor, document, f"{edited}\n{TASK}def put(url):\n\n{TASK}def put(url):\n")
    assert titles(editor, document) == ["Open w (done)", "Send to w", "Send to w"]
    second = sage.finish(editor.run(lenses(editor, document)[5])["id"])
    assert second["id"] != first["id"]
    assert titles(editor, document) == ["Open w (done)", "Open w (done)", "Send to w"]


def test_a_lens_sends_the_comment_as_it_is_when_it_is_chosen(sage, editor):
    document = editor.open(sage.cwd / "a.py", f"{TASK}old = 1\n")
    stale = lenses(editor, document)[0]
    for changed in ("old = 1\n", "# @sage other: say Hi.\n", f"# @sage w: say No.\n{TASK}"):
        retype(editor, document, changed)
        with pytest.raises(JsonRpcException, match="the comment has changed"):
            editor.run(stale)

    retype(editor, document, "\n# @sage w: say Hi. And bye.\nnew = 2\n")
    text = sage.finish(editor.run(stale)["task"])["text"]
    assert text.startswith("say Hi. And bye.\n")
    assert "a.py:2-3" in text
    assert "new = 2" in text
    assert titles(editor, document) == ["Open w (done)"]


@pytest.mark.parametrize("start", ["@sage ", "@sage: ", "@sage w "])
def test_a_comment_with_no_name_says_so_and_offers_one(sage, editor, start):
    editor("create", name="w")
    line = f"x = 1  # {start}add retries"
    document = editor.open(sage.cwd / "a.py", f"{line}\n# @sage w\n# @sage w:\n# @sages are wise")
    assert titles(editor, document) == ["Name an agent, as in “@sage w: …”"]
    assert "Name an agent" in hover(editor, document, 0, 12).contents.value

    params = types.CodeActionParams(document, span(0, 0, 0, 0), types.CodeActionContext([]))
    (action,) = editor.request(types.TEXT_DOCUMENT_CODE_ACTION, params)
    (edit,) = action["edit"]["changes"][document.uri]
    first, last = (edit["range"][end]["character"] for end in ("start", "end"))
    assert action["title"] == "Address it to w"
    assert line[:first] + edit["newText"] + line[last:] == "x = 1  # @sage w: add retries"
