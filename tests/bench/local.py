"""The README's first task, on the default embedded model. The tests use a smaller one."""

from tests.bench.figure import Figure, seconds
from tests.models import real
from tests.support.sage import scratch

TASK = "Create hello.txt containing the word hello"


def figures():
    small = _attempts("--model", real.SMALL)[0]
    took, made = _attempts()
    measured = f"{'made' if made else 'no file'} in {took:.0f} s"
    baseline = f"{small:.0f} s on {real.SMALL}"
    yield Figure("hello.txt from the default model", measured, baseline, "the file", made)


def _attempts(*flags):
    """The time of a second attempt, since the first may download, and whether both succeeded."""
    made = True
    for _ in range(2):
        with scratch() as sage:
            sage.env |= real.hub_env()
            took = seconds(lambda sage=sage: sage.run("run", "-r", "local", *flags, TASK))
            file = sage.cwd / "hello.txt"
            made &= file.exists() and "hello" in file.read_text().lower()
    return took, made
