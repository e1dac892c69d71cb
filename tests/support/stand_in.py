"""A few lines of Python that take the name of a vendor's CLI, to do what no real one will."""

import sys
from textwrap import dedent

PRELUDE = """
import json, os, signal, subprocess, sys, time

def line(**fields):
    return json.dumps(fields, ensure_ascii=False).encode() + b"\\n"

def token(text):
    delta = {"type": "text_delta", "text": text}
    return line(type="stream_event", event={"type": "content_block_delta", "delta": delta})

def result(**fields):
    return line(**{"type": "result", "subtype": "success", "is_error": False, **fields})

def write(*lines):
    sys.stdout.buffer.write(b"".join(lines))
    sys.stdout.flush()

opening = json.loads(sys.stdin.readline())
if opening.get("type") == "control_request":  # as Claude Code, which is greeted before the prompt
    opening = json.loads(sys.stdin.readline())
    write(line(type="command_lifecycle", state="started", command_uuid=opening["uuid"]))
"""


def install(folder, body, name="claude"):
    folder.mkdir(exist_ok=True)
    (folder / name).write_text(f"#!{sys.executable}{PRELUDE}{dedent(body)}")
    (folder / name).chmod(0o755)
    return folder / name
