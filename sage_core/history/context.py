"""The context of a long history, without folding all of it.

The window is found by reducing ever longer tails until one overflows. Before that tail, only
system messages and the current request matter: a file is searched for them, a stream skimmed.
"""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

from sage_core.base import files
from sage_core.base.json import Json
from sage_core.history import jsonl, log
from sage_core.history.reducer import Limits, Reducer
from sage_core.protocol.events import Event

FIRST_TAIL = 32 << 10
STRETCH = 4 << 20
"""How much of a stream is held at once."""

# These only find candidates, which are then parsed. `re` scans for one rare letter twice as fast
# as for a word.
_SYSTEM = re.compile(rb'g(?<=messag)e"(?!, ?"source": ?"(?:user|assistant)")')
_ASKING = re.compile(rb'message"|steer"')


def recall(history_file: Path, *, max_tokens: int, cached: bool = True) -> list[Json]:
    """What an agent remembers before a turn. If `cached`, a longer history costs no more."""
    index = history_file.parent / "run" / "system-messages.json" if cached else None
    with log.opened(history_file) as descriptor:
        return reduce_file(descriptor, Limits(max_tokens=max_tokens), index=index)


def reduce_file(
    descriptor: int,
    limits: Limits,
    damaged: jsonl.Damaged | None = None,
    index: Path | None = None,
) -> list[Json]:
    """The same messages as a fold of the whole file. Only damage in its tail is noticed."""
    size = os.fstat(descriptor).st_size
    for start in _ever_earlier(descriptor, size):
        probe = _probe(log.chunks(descriptor, start, size) if start else (), limits)
        if probe.full:
            break

    @cache
    def lines_skipped() -> int:
        return sum(chunk.count(b"\n") for chunk in log.chunks(descriptor, 0, start))

    reducer = Reducer(limits)
    reducer.feed(_system_messages(descriptor, start, index))
    if not probe.asked:
        reducer.feed(_current_request(descriptor, start))
    report = (lambda line: damaged(lines_skipped() + line)) if damaged else None
    reducer.feed(jsonl.events(log.chunks(descriptor, start, size), report))
    return reducer.messages()


def reduce_stream(
    chunks: Iterable[bytes], limits: Limits, damaged: jsonl.Damaged | None = None
) -> list[Json]:
    """The same messages, and the same damage, as a fold of the whole stream."""
    reducer, parser = Reducer(limits), jsonl.Parser(damaged)
    for stretch in _stretches(jsonl.blocks(jsonl.utf8(chunks))):
        tails = (size for size in (1, 4, 16) if size < len(stretch))
        tail = next((size for size in tails if _probe(stretch[-size:], limits).full), len(stretch))
        for block in stretch[:-tail]:
            events = parser.events(block, skim=True)
            reducer.feed([*filter(_is_system, events), *_asking(events)])
        for block in stretch[-tail:]:
            reducer.feed(parser.events(block))
    return reducer.messages()


def _probe(tail: Iterable[bytes], limits: Limits) -> Reducer:
    reducer = Reducer(limits)
    reducer.feed(jsonl.events(tail))
    return reducer


def _stretches(blocks: Iterable[bytes]) -> Iterator[list[bytes]]:
    stretch, size = [], 0
    for block in blocks:
        stretch.append(block)
        size += len(block)
        if size >= STRETCH:
            yield stretch
            stretch.clear()
            size = 0
    yield stretch


def _ever_earlier(descriptor: int, end: int) -> Iterator[int]:
    """The starts of records, each four times as far before `end` as the last, and then 0."""
    reach = FIRST_TAIL
    while reach < end:
        lines = log.backwards(descriptor, end - reach)
        if start := next((offset for offset, line in lines if line.startswith(b"{")), 0):
            yield start
        reach = (end - start) * 4
    yield 0


def _current_request(descriptor: int, end: int) -> list[Event]:
    found: list[Event] = []
    for start in _ever_earlier(descriptor, end):
        hits = jsonl.search(descriptor, start, end, _ASKING)
        found = _asking(event for _, events in hits for event in events) + found
        if found and is_request(found[0]):
            break
        end = start
    return found


def _asking(events: Iterable[Event]) -> list[Event]:
    """The last request, and the steers after it."""
    found = []
    for event in events:
        if is_request(event):
            found = [event]
        elif event["type"] == "steer":
            found.append(event)
    return found


def _system_messages(descriptor: int, end: int, index: Path | None) -> Iterator[Event]:
    """Those before `end`. The index says where they are, and the history what they say."""
    searched, spans = _read_index(descriptor, index)
    if searched < end:
        hits = jsonl.search(descriptor, searched, end, _SYSTEM)
        spans += [span for span, events in hits if any(map(_is_system, events))]
        if index:
            with suppress(OSError):
                index.parent.mkdir(exist_ok=True)
                cursor = log.cursor_at(descriptor, end)
                files.write_json(index, {"cursor": cursor, "spans": spans})
    for start, size in spans:
        if start < end:
            yield from filter(_is_system, jsonl.parse(os.pread(descriptor, size, start)))


def _read_index(descriptor: int, index: Path | None) -> tuple[int, list[jsonl.Span]]:
    with suppress(AttributeError, KeyError, OSError, TypeError, ValueError):
        saved = files.read_cache(index) if index else {}
        if searched := log.offset_of(descriptor, saved["cursor"]):
            return searched, [(int(start), int(size)) for start, size in saved["spans"]]
    return 0, []


def _is_system(event: Event) -> bool:
    return event["type"] == "message" and event.get("source") == "system"


def is_request(event: Event) -> bool:
    return event["type"] == "message" and event.get("source") not in ("assistant", "system")
