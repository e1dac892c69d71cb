import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sage_core.base.errors import SageError
from sage_core.history import jsonl, log
from sage_core.protocol.events import event, message, token, tool_call
from sage_core.store import rewinds
from sage_core.store.home import AgentDir, Home
from tests.support.histories import SAVED, compact, histories, pieces

EVENTS = [message("café 😀"), token("a"), tool_call("1", "read", {"path": "x"}), message("end")]
FIRST, SECOND = (compact([each]).encode() for each in EVENTS[:2])


def read(*chunks):
    damaged = []
    return list(jsonl.events(chunks, damaged.append)), damaged


def unstamped(page):
    return [{key: each[key] for key in ("type", "source", "payload")} for each in page.events]


@settings(max_examples=200)
@given(histories, st.sampled_from(list(SAVED)), st.integers(1, 300))
def test_every_way_of_saving_reads_alike_however_it_arrives(events, way, size):
    assert read(*pieces(SAVED[way](events), size)) == (events, [])


@given(st.lists(st.binary(max_size=9) | st.sampled_from([FIRST, b"\n", b"{\n", b"}", b'{"type"'])))
def test_any_bytes_give_only_sound_events(chunks):
    events, damaged = read(b"\n\n\n\n", *chunks)
    assert events == EVENTS[:1] * chunks.count(FIRST) or damaged
    assert all(each == EVENTS[0] for each in events)


@pytest.mark.parametrize(
    "broken",
    [
        b"oops",
        b"[1]",
        b"null",
        b"\xff\xfe\x01",
        b'{"type":"token","source":"assistant","payload":{"te',
        b'{"type":"token","payload":"text"}',
        b'{"type":["token"],"payload":{}}',
        b'{"type":"tool_call","payload":{"arguments":' + FIRST.strip() + b',"na',
        b'{"a":' * 5000,
        b'{\n  "type": "token",\n  "payload": {\n}',
    ],
    ids=lambda broken: repr(broken[:24]),
)
def test_a_broken_line_is_skipped_and_numbered(broken):
    assert read(FIRST, b"\n", broken, b"\n", SECOND) == (EVENTS[:2], [3])


def test_an_event_appended_straight_after_another_survives():
    assert read(FIRST[:30] + SECOND) == ([EVENTS[1]], [1])
    assert read(FIRST[:-1] + SECOND) == (EVENTS[:2], [])


@pytest.mark.parametrize("size", [1, 7, 999])
@pytest.mark.parametrize("way", ["utf-16", "utf-16-be", "bom", "pretty"])
def test_a_shell_may_append_to_any_of_them(way, size):
    assert read(*pieces(SAVED[way](EVENTS) + FIRST, size)) == ([*EVENTS, EVENTS[0]], [])


def test_small_faults_are_mended():
    assert read(b'{"type":"message_complete","source":"system"}')[0] == [event("message_complete")]
    assert read(SECOND.replace(b'"a"', b'"a\\ud83d"'))[0] == [token("a?")]
    assert read(compact([message("café")]).encode("cp1252"))[0] == [message("café")]


@pytest.mark.parametrize("way", SAVED)
def test_an_agents_history_reads_and_grows_after_it_was_saved_again(way, tmp_path):
    path = tmp_path / "history.jsonl"
    path.write_bytes(SAVED[way](EVENTS))
    path.chmod(0o600)
    newest = log.read(path, None, 99)
    assert newest.events == log.read(path, log.START, 99).events == EVENTS

    log.append(path, [message("more")])
    after = log.read(path, newest.cursor, 99)
    assert (unstamped(after), after.reset) == ([message("more")], False)
    assert unstamped(log.read(path, None, 99)) == [*EVENTS, message("more")]
    assert b"\0" not in path.read_bytes()
    assert path.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("way", SAVED)
def test_undoing_a_request_keeps_all_before_it(way, tmp_path):
    (path := tmp_path / "history.jsonl").write_bytes(SAVED[way](EVENTS))
    assert log.cut(path, lambda each: each["type"] == "message") == EVENTS[-1]
    assert log.read(path, log.START, 99).events == EVENTS[:-1]


@pytest.mark.parametrize("way", SAVED)
def test_a_cut_between_turns_keeps_the_earlier_ones_or_is_refused(way, tmp_path):
    folder = AgentDir(Home(tmp_path), "a")
    folder.history.parent.mkdir(parents=True)
    folder.history.write_bytes(SAVED[way](EVENTS))
    if way == "indented":
        with pytest.raises(SageError, match="cannot be cut after turn 1"):
            rewinds.after(folder, 1)
    else:
        rewinds.copy(folder.history, folder.history, rewinds.after(folder, 1)[0])
        assert log.read(folder.history, None, 99).events == EVENTS[:-1]


def test_a_half_written_line_is_held_back_until_it_is_whole(tmp_path):
    path = tmp_path / "history.jsonl"
    path.write_bytes(FIRST + SECOND[:20])
    pages = [log.read(path, cursor, 9) for cursor in (None, log.START)]
    path.write_bytes(FIRST + SECOND)
    for page in pages:
        assert page.events + log.read(path, page.cursor, 9).events == EVENTS[:2]
