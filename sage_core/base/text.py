"""Text that people save and models write: reading it in, and making it safe to show."""

import codecs
import re

_MARKS = (
    (codecs.BOM_UTF8, "utf-8-sig"),
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_ESCAPES = r"\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)"
_CONTROLS = r"[\x00-\x08\x0b-\x1f\x7f-\x9f]"


def encoding_of(head: bytes) -> str:
    """The codec for a file that begins with these bytes."""
    for mark, name in _MARKS:
        if head.startswith(mark):
            return name
    if len(head) >= 4 and head[0] and head[2] and not head[1] and not head[3]:
        return "utf-16-le"
    if len(head) >= 4 and head[1] and head[3] and not head[0] and not head[2]:
        return "utf-16-be"
    return "utf-8"


def decode(data: bytes) -> str:
    """A saved file as clean text, whichever editor and system saved it."""
    encoding = encoding_of(data)
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError:
        codecs.register_error("windows", _as_windows)
        text = data.decode(encoding, "windows" if encoding == "utf-8" else "replace")
    return text.replace("\r\n" if "\n" in text else "\r", "\n")


def _as_windows(error: UnicodeError) -> tuple[str, int]:
    """Bytes that are no UTF-8 are read as Windows-1252, and the text around them is kept."""
    assert isinstance(error, UnicodeDecodeError)
    return error.object[error.start : error.end].decode("cp1252", "replace"), error.end


def printable(text: str) -> str:
    """Text without the escape codes and control characters that a terminal would obey."""
    return re.sub(f"{_ESCAPES}|{_CONTROLS}", "", text)


def preview(text: str, width: int = 80) -> str:
    """The start of a text on one line."""
    line = " ".join(printable(text[: width * 8]).split())
    return line if len(line) <= width else line[: width - 1] + "…"


def wellformed(text: str) -> str:
    """Text that UTF-8 can hold: argv and JSON can both smuggle in half a character."""
    return text if text.isascii() else text.encode("utf-8", "replace").decode()


def clipped(text: str, size: int, rest: object) -> str:
    """Text cut to a size, with a note of where the `rest` is."""
    if len(text) <= size:
        return text
    return f"{text[:size]}\n[{len(text) - size} more characters are in {rest}]"
