import os
from unittest.mock import patch

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sage_core.history import context as module
from sage_core.history import jsonl, log
from sage_core.history.context import recall, reduce_file, reduce_stream
from sage_core.history.reducer import Limits, reduce
from sage_core.protocol.events import message, message_complete, token, tool_call, tool_result
from tests.support.histories import SAVED, compact, conversations, histories, limits, pieces

TURN = [message("ask"), *[token("word ")] * 20, message_complete()]
STEP = [tool_call("1", "read", {}), tool_result("1", "read", "text")]


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    return tmp_path_factory.mktemp("agent") / "history.jsonl"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "history.jsonl"


@settings(max_examples=600)
@given(histories | conversations(), limits, st.sampled_from(list(SAVED)), st.data())
def test_the_fast_path_equals_a_plain_fold(shared, events, limits, way, data):
    shared.write_bytes(SAVED[way](events))
    with (
        patch.object(module, "FIRST_TAIL", data.draw(st.integers(1, 600))),
        patch.object(log, "_BLOCK", data.draw(st.integers(16, 600))),
        patch.object(jsonl, "_BLOCK", data.draw(st.integers(1, 600))),
        log.opened(shared) as descriptor,
    ):
        assert reduce_file(descriptor, limits) == reduce(events, limits)


@settings(max_examples=200)
@given(conversations(), limits, st.data())
def test_it_does_so_for_a_damaged_file_too(shared, events, limits, data):
    saved = compact(events).encode()
    for _ in range(3):
        start = data.draw(st.integers(4, len(saved)))
        saved = saved[:start] + data.draw(st.sampled_from([b"", b"\n"])) + saved[start + 25 :]
    shared.write_bytes(saved)
    everywhere, in_the_tail = [], []
    expected = reduce(jsonl.events([saved], everywhere.append), limits)
    with patch.object(module, "FIRST_TAIL", 50), log.opened(shared) as descriptor:
        assert reduce_file(descriptor, limits, in_the_tail.append) == expected
    assert in_the_tail == everywhere[len(everywhere) - len(in_the_tail) :]
    skimmed = []
    assert reduce_stream(pieces(saved, 150), limits, skimmed.append) == expected
    assert skimmed == everywhere


@settings(max_examples=400)
@given(histories | conversations(), limits, st.sampled_from(["compact", *SAVED]), st.data())
def test_a_skimmed_stream_equals_a_plain_fold(events, limits, way, data):
    stamp = data.draw(st.sampled_from([{}, {"task": "t-1", "ts": 1.5}]))
    chunks = pieces(SAVED[way]([each | stamp for each in events]), data.draw(st.integers(9, 300)))
    with patch.object(module, "STRETCH", data.draw(st.integers(1, 4000))):
        assert reduce_stream(chunks, limits) == reduce(events, limits)


@given(st.lists(st.tuples(st.integers(0, 60), histories), max_size=4), st.integers(0, 100))
def test_recall_follows_a_history_that_is_cut_and_grows_back(shared, changes, budget):
    shared.unlink(missing_ok=True)
    (shared.parent / "run" / "system-messages.json").unlink(missing_ok=True)
    events = []
    for keep, more in changes:
        shared.write_bytes(b"".join(lines(shared)[:keep]))
        log.append(shared, more)
        events = events[:keep] + more
        with patch.object(module, "FIRST_TAIL", 50):
            assert recall(shared, max_tokens=budget) == reduce(events, Limits(max_tokens=budget))


def lines(path):
    return path.read_bytes().splitlines(keepends=True) if path.exists() else []


def test_a_missing_history_is_empty(path):
    assert recall(path, max_tokens=100) == []
    assert not list(path.parent.iterdir())


def test_a_system_message_edited_in_place_is_seen(path):
    log.append(path, [message("Be kind", "system"), *TURN * 100])
    assert recall(path, max_tokens=100)[0]["content"] == "Be kind"
    path.write_bytes(path.read_bytes().replace(b"Be kind", b"Be rude"))
    assert recall(path, max_tokens=100)[0]["content"] == "Be rude"


@pytest.mark.parametrize("index", ["", "[", '{"cursor": 1}', '{"cursor": "0-0", "spans": 3}'])
def test_a_damaged_index_is_made_again(path, index):
    log.append(path, [message("rules", "system"), *TURN * 100])
    expected = recall(path, max_tokens=100)
    (path.parent / "run" / "system-messages.json").write_text(index)
    assert recall(path, max_tokens=100) == expected


@pytest.mark.parametrize("last_turn", [TURN, [message("long"), *STEP * 3000]], ids=["chat", "work"])
def test_the_next_turn_reads_no_more_of_a_longer_history(path, last_turn):
    def bytes_read(turns):
        path.write_text(compact([message("rules", "system")]) + compact(TURN) * turns)
        recall(path, max_tokens=1000)
        with path.open("a") as file:
            file.write(compact(last_turn))
        with patch.object(os, "pread", wraps=os.pread) as pread:
            context = recall(path, max_tokens=1000)
        assert context[0]["content"] == "rules"
        assert {"role": "user", "content": last_turn[0]["payload"]["text"]} in context
        return sum(call.args[1] for call in pread.call_args_list)

    assert bytes_read(10_000) < 1.2 * bytes_read(1000)
