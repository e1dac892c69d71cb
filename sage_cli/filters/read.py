"""ll-read: text to one event.

It imports next to nothing: `json`, `re` or `argparse` alone would double its time to start.
"""

import os
import sys

_HELP = """usage: ll-read [--system]

Turn the text on stdin, up to 64 MiB, into one message event.

  --system  make it a system message, which every context keeps
"""
_LIMIT = 64 << 20
_ESCAPES = {code: f"\\u{code:04x}" for code in (*range(0x20), 0x7F)} | {
    ord(plain): f"\\{letter}" for plain, letter in zip('"\\\b\f\n\r\t', '"\\bfnrt', strict=True)
}


def main() -> None:
    try:
        _read(sys.argv[1:])
    except (OSError, KeyboardInterrupt):
        from sage_cli.filters.shell import well_behaved

        with well_behaved():
            raise


def _read(flags: list[str]) -> None:
    if flags not in ([], ["--system"]):
        if {"-h", "--help"} & set(flags):
            print(_HELP, end="")
            return
        print(f"Unknown option: {' '.join(flags)}; see `ll-read --help`", file=sys.stderr)
        sys.exit(2)
    with open(0, "rb", closefd=False) as stdin:
        data = stdin.read(_LIMIT + 1)
    if len(data) > _LIMIT:
        sys.exit(f"ll-read: the text is past the limit of {_LIMIT >> 20} MiB; send a part of it")
    text = _decode(data).replace("\r\n", "\n").rstrip("\n")
    if not text:
        return
    source = "system" if flags else "user"
    payload = f'{{"text":"{text.translate(_ESCAPES)}"}}'
    line = f'{{"type":"message","source":"{source}","payload":{payload}}}\n'
    with open(1, "wb", closefd=False) as stdout:
        stdout.write(b"\n" * _follows_a_torn_line() + line.encode())


def _decode(data: bytes) -> str:
    if data.isascii() and b"\0" not in data:  # which spares the import
        return data.decode()
    from sage_core.base.text import decode

    return decode(data)


def _follows_a_torn_line() -> bool:
    """Whether stdout is a file, as with `>> history`, whose last line has no end."""
    try:
        if not (os.path.isfile(1) and (size := os.fstat(1).st_size)):
            return False
        with open("/dev/fd/1", "rb") as file:
            return os.pread(file.fileno(), 2, max(size - 2, 0)).rstrip(b"\0")[-1:] != b"\n"
    except OSError:
        return False
