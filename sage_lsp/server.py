"""The language server: its parts, and which message goes to which."""

import logging
from functools import partial

import anyio
from lsprotocol import types
from pygls.lsp.server import LanguageServer

from sage_core.api.client import Client
from sage_lsp import commands, notices
from sage_lsp.board import Board
from sage_lsp.feeds import Feeds
from sage_lsp.offers import Offers
from sage_lsp.overview import Overview
from sage_lsp.review.actions import Actions
from sage_lsp.review.comments import Comments
from sage_lsp.review.decisions import Decisions
from sage_lsp.window import Window


def create(client: Client, version: str) -> LanguageServer:
    # Whole texts, because pygls applies an edit to the wrong line after a form feed or U+2028.
    server = LanguageServer("sage", version, types.TextDocumentSyncKind.Full)
    window, feeds = Window(server, client), Feeds()
    board = Board(window)
    comments, decisions = Comments(window, board), Decisions(window, board)
    offers = Offers(window, board, Actions(window, board, comments, decisions))
    progress = notices.Progress(window, board)
    overview = Overview(window, board)
    verbs = commands.Commands(window, board, feeds, decisions, overview)

    async def serve(_: types.InitializedParams) -> None:
        """Everything that goes on between requests, until `shutdown` cancels it."""
        await board.refresh()
        async with anyio.create_task_group() as group:
            group.start_soon(client.keep_watch)
            group.start_soon(feeds.run)
            group.start_soon(board.keep_current)
            group.start_soon(board.keep_announcing)
            group.start_soon(overview.keep_current)
            group.start_soon(offers.keep_lenses_current)
            if window.wants("progress"):
                group.start_soon(progress.show)
            if window.wants("review"):
                group.start_soon(comments.keep_current)
            if window.wants("approvals"):
                group.start_soon(notices.put_requests, window, board)

    async def folders_changed(_: types.DidChangeWorkspaceFoldersParams) -> None:
        await window.rescope()
        await board.refresh()

    def text_changed(params: types.DidChangeTextDocumentParams) -> None:
        for change in params.content_changes:
            server.workspace.update_text_document(params.text_document, change)
        decisions.edited.add(params.text_document.uri)

    async def text_saved(params: types.DidSaveTextDocumentParams) -> None:
        decisions.edited.discard(params.text_document.uri)
        await comments.follow_lines(params.text_document.uri)

    for name in commands.NAMES:
        server.command(name)(lambda: None)  # to be listed; `verbs.execute` runs them all
    # These replace pygls's own, which cannot be cancelled and keep a future for every message.
    replace = server.protocol.fm.add_builtin_feature
    replace(types.INITIALIZED, serve)
    replace(types.WORKSPACE_EXECUTE_COMMAND, verbs.execute)
    replace(types.TEXT_DOCUMENT_DID_CHANGE, text_changed)
    replace(types.WINDOW_WORK_DONE_PROGRESS_CANCEL, progress.cancel)

    # pygls sets attributes on a handler, which a bound method refuses and a partial takes.
    feature, after_a_space = server.feature, types.CompletionOptions(trigger_characters=[" "])
    feature(types.INITIALIZE)(partial(window.initialize))
    feature(types.WORKSPACE_DID_CHANGE_WORKSPACE_FOLDERS)(folders_changed)
    feature(types.TEXT_DOCUMENT_DID_SAVE)(text_saved)
    feature(types.TEXT_DOCUMENT_CODE_ACTION)(partial(offers.actions))
    feature(types.TEXT_DOCUMENT_CODE_LENS)(partial(offers.lenses))
    feature(types.TEXT_DOCUMENT_COMPLETION, after_a_space)(partial(offers.completions))
    feature(types.TEXT_DOCUMENT_HOVER)(partial(offers.hover))
    return server


def is_fault(record: logging.LogRecord) -> bool:
    """pygls also logs a traceback for each refusal, and for an editor that has gone."""
    error = record.exc_info and record.exc_info[1]
    return not isinstance(error, commands.Refusal | BrokenPipeError)
