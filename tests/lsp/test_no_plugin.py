"""What any editor gets through standard LSP."""

from pathlib import Path

import pytest
import pytest_lsp
from lsprotocol import types
from pygls.uris import to_fs_path

from tests.support import morning
from tests.support.sage import until


def span(first, start, last, end):
    return types.Range(types.Position(first, start), types.Position(last, end))


def actions(editor, document, where, diagnostics=(), only=None):
    params = types.CodeActionParams(document, where, types.CodeActionContext(diagnostics, only))
    found = editor.request(types.TEXT_DOCUMENT_CODE_ACTION, params)
    return {each["title"]: types.Command(**each["command"]) for each in found}


def lenses(editor, document):
    found = editor.request(types.TEXT_DOCUMENT_CODE_LENS, types.CodeLensParams(document))
    return {each.command.title: each.command for each in found}


def hover(editor, document, line, character):
    params = types.HoverParams(document, types.Position(line, character))
    return editor.request(types.TEXT_DOCUMENT_HOVER, params)


def shown(editor):
    return Path(to_fs_path(editor.client.shown_documents[-1].uri))


def test_progress_shows_the_tool_and_cancelling_it_cancels_the_task(sage, editor):
    editor("create", name="worker")
    task = sage.send("worker", "hold; hold")
    token, reports = until(lambda: [*editor.client.progress_reports.items()])[0]
    assert (until(lambda: reports)[0].title, reports[0].cancellable) == ("worker", True)
    until(lambda: sage.history("worker", "message"))
    editor("steer", agent="worker", text="read a.py")
    until(lambda: reports[-1].message == "Read a.py")
    editor.notify(types.WINDOW_WORK_DONE_PROGRESS_CANCEL, types.WorkDoneProgressCancelParams(token))
    assert sage.finish(task)["status"] == "cancelled"
    assert until(lambda: reports[-1].kind == "end" and reports[-1]).message == "cancelled"

    editor("send", agent="worker", text="fail out of luck")
    until(lambda: "worker failed: out of luck" in editor.messages())
    kinds = [
        [r.kind for r in each if r.kind != "report"]
        for each in editor.client.progress_reports.values()
    ]
    assert kinds == [["begin", "end"]] * 2

    editor("report")
    assert shown(editor).read_text().splitlines() == [
        "worker  failed: out of luck",
        '        → sage.open {"agent": "worker"}',
        "failed 1",
    ]
    morning.use_quota(sage, 0.93)
    editor("stop", agent="worker")  # any change makes it look
    until(lambda: "codex has used 93% of 5 h" in editor.messages())


def test_a_retry_brings_back_no_old_news(sage, window):
    editor = window(capabilities=types.ClientCapabilities())
    editor("create", name="worker", text="fail long ago")
    until(editor.messages)
    task = editor("send", agent="worker", text="ask make")["id"]
    for count, verb in enumerate(("cancel", "retry", "cancel"), 2):
        until(lambda count=count: len(editor.messages()) >= count)
        editor(verb, task=task)
    until(lambda: editor.messages().count("worker: cancelled") == 2)
    assert editor.messages().count("worker failed: long ago") == 1


def test_requests_are_put_even_to_a_window_opened_later(sage, window):
    sage("create", "worker", "-r", "actor")
    task = sage.send("worker", "ask make a; ask make b; ask make c; ask make c; ask make d")
    sage.finish(task)
    editor = window()

    def question(number):
        return until(lambda: editor.questions[number:])[0]

    assert question(0)[0].message == "worker asks to run: make a"
    titles = [each.title for each in question(0)[0].actions]
    assert titles == ["Allow", "Always allow “make a”", "Deny"]
    editor.answer(question(0), "Deny")

    question(1)
    sage("approve", sage.agent("worker")["requests"][0]["id"])
    until(question(1)[1].cancelled)

    editor.answer(question(2), "Always allow “make c”")

    editor.answer(question(3), None)
    offered = actions(editor, editor.open(sage.cwd / "a.py", ""), span(0, 0, 0, 0))
    editor.run(offered["Allow worker: make d"])
    assert sage.finish(task)["output"] == "I may not." + "I may." * 4
    assert len(editor.questions) == 4


def test_a_diagnostic_goes_to_an_agent_with_the_unsaved_code(sage, repository, window):
    editor = window(repository())
    document = editor.open(sage.cwd / "a.py", "old")
    typed = types.TextDocumentContentChangeWholeDocument("one\x0c\u2028\r\ntwo = ```\r\nthree\r\n")
    version = types.VersionedTextDocumentIdentifier(2, document.uri)
    editor.notify(
        types.TEXT_DOCUMENT_DID_CHANGE, types.DidChangeTextDocumentParams(version, [typed])
    )
    problem = types.Diagnostic(span(1, 6, 1, 9), "bad syntax", types.DiagnosticSeverity.Warning)

    assert actions(editor, document, span(1, 0, 1, 0)) == {}
    assert actions(editor, document, span(1, 0, 2, 0), [problem], only=["source.fixAll"]) == {}
    offered = actions(editor, document, span(1, 0, 2, 0), [problem])
    assert list(offered) == ["Fix with a new agent", "Fix with a new agent in a worktree"]
    agent = editor.run(offered["Fix with a new agent in a worktree"])
    assert agent["worktree"]
    assert sage.finish(agent["task"])["text"].endswith(
        "\n\na.py:2\n````py\ntwo = ```\n````\n- warning at line 2: bad syntax"
    )

    title = f"Explain with {agent['name']}"
    editor.run(actions(editor, document, span(2, 0, 2, 5))[title])
    until(lambda: shown(editor).read_text().count("✓ done") == 2)
    assert "> a.py:3\n> ```py\n> three\n" in shown(editor).read_text()


def test_with_several_folders_a_file_is_handed_to_its_own(sage, repository, window):
    first, second = repository(), repository(sage.root / "second")
    editor = window(first)
    editor("create", name="elsewhere")
    added = types.WorkspaceFoldersChangeEvent([types.WorkspaceFolder(second.as_uri(), "")], [])
    change = types.DidChangeWorkspaceFoldersParams(added)
    editor.notify(types.WORKSPACE_DID_CHANGE_WORKSPACE_FOLDERS, change)
    document = editor.open(second / "a.py", "x = 1\n# @sage near: say Hi.\n")
    create = lenses(editor, document)["Create near and send"]
    assert editor.run(create)["workdir"] == str(second)
    offered = actions(editor, document, span(0, 0, 0, 5))
    assert "Fix with near" in offered
    assert "Fix with elsewhere" not in offered
    assert editor.run(offered["Fix with a new agent"])["workdir"] == str(second)


def test_a_comment_is_sent_by_its_lens_and_never_by_opening_or_saving(sage, repository, window):
    capabilities = pytest_lsp.client_capabilities("visual-studio-code")
    editor = window(repository(), capabilities=capabilities)
    text = "x = '@sage w: no comment'\n/* @sage w: write b.txt hi; hold; say Added. */\ny = 1\n"
    document = editor.open(sage.cwd / "a.c", text)
    editor.notify(types.TEXT_DOCUMENT_DID_SAVE, types.DidSaveTextDocumentParams(document))
    offered = lenses(editor, document)
    assert list(offered) == ["Create w and send", "Create w in a worktree and send"]
    assert "not an agent yet" in hover(editor, document, 1, 5).contents.value
    assert hover(editor, document, 0, 8) is None
    assert editor("status")["agents"] == []

    task = editor.run(offered["Create w in a worktree and send"])["task"]
    assert editor.run(offered["Create w in a worktree and send"])["task"] == task
    until(lambda: list(lenses(editor, document)) == ["Open w (running)", "Cancel"])
    until(lambda: editor.refreshes)
    until(lambda: sage.history("w", "message"))
    editor("steer", agent="w", text="go on")
    assert sage.finish(task)["text"].startswith("write b.txt hi; hold; say Added.\n")
    told = hover(editor, document, 1, 5).contents
    assert told.value.endswith("This task: done\n\nAdded.")
    assert told.kind == types.MarkupKind.PlainText

    offered = actions(editor, document, span(1, 0, 1, 0))
    assert list(offered) == ["Open w (done)", "Review changes", "Merge"]
    editor.run(offered["Review changes"])
    assert "+hi" in shown(editor).read_text()
    editor.run(offered["Merge"])
    assert (sage.cwd / "b.txt").read_text() == "hi\n"
    assert "Merged: b.txt" in editor.messages()

    other = editor.open(sage.cwd / "b.py", "# @sage w: write b.txt hi; hold; say Added.")
    assert list(lenses(editor, other)) == ["Send to w"]


@pytest.mark.parametrize(("encoding", "width"), [("utf-8", 4), ("utf-16", 2), ("utf-32", 1)])
def test_completion_honours_the_position_encoding(sage, window, encoding, width):
    general = types.GeneralClientCapabilities(position_encodings=[encoding])
    editor = window(capabilities=types.ClientCapabilities(general=general))
    editor("create", name="worker")
    document = editor.open(sage.cwd / "a.py", "'🌿🌿'  # @sage wo and more")
    start = len("''  # @sage ") + 2 * width

    def complete(character):
        params = types.CompletionParams(document, types.Position(0, character))
        return editor.request(types.TEXT_DOCUMENT_COMPLETION, params)

    (item,) = complete(start + 2)
    assert item.text_edit == types.TextEdit(span(0, start, 0, start + 2), "worker: ")
    assert not complete(start + 3)


def test_a_client_that_announces_nothing_gets_only_messages_and_commands(sage, window):
    editor = window(capabilities=types.ClientCapabilities())
    task = editor("create", name="worker", text="ask make")["task"]
    until(lambda: "worker asks to run: make (answer with a code action)" in editor.messages())
    params = types.CodeActionParams(
        editor.open(sage.cwd / "a.py", ""), span(0, 0, 0, 0), types.CodeActionContext([])
    )
    allow = editor.request(types.TEXT_DOCUMENT_CODE_ACTION, params)[0]
    editor.run(types.Command(**allow))
    assert sage.finish(task)["output"] == "I may."
    until(lambda: "worker: done" in editor.messages())

    editor("open", agent="worker")
    assert "I may." in Path(editor.messages()[-1].removeprefix("Open ")).read_text()
    client = editor.client
    assert not any([editor.questions, client.progress_reports, client.shown_documents])
    assert not any([editor.refreshes, *editor.heard.values()])


def test_an_option_vouches_for_an_editor_that_shows_documents_unannounced(window):
    editor = window(capabilities=types.ClientCapabilities(), options={"documents": True})
    editor("create", name="worker", text="say Here.", open=True)
    until(lambda: shown(editor).read_text().endswith("Here.\n\n✓ done\n"))


def test_the_server_leaves_when_its_editor_does(sage):
    assert sage.run(program="sage-lsp", input="").stdout == ""
    (sage.home / "format").write_text("99\n")
    assert "upgrade sage" in sage.run(program="sage-lsp", code=1).stderr
