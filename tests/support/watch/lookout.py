"""Reports the warnings that sage's code causes, and its calls that can hold up an event loop.

Those calls are the ones that wait for someone else: sleeps, locks, processes and sockets. Reading
and writing small local files is quicker than the hop to a thread, so it is not among them.
"""

import sys
import warnings

VARIABLE = "SAGE_TEST_FINDINGS"
"""Names the file that a watched process adds its findings to."""

ALLOWED = {
    "process wait": (
        "sage_core.store.launcher._open",  # for a shell that leaves at once
        "sage_core.store.launcher.launch_hooks",  # the same
    ),
}
"""For each kind of call, the functions under which it is known and borne."""
_SERVERS = ("sage-mcp", "sage-lsp", "sage-acp")


def install(report):
    watch_warnings(report)
    if "asyncio" in sys.modules:
        watch_calls(report)
    else:
        sys.meta_path.insert(0, _OnImportOfAsyncio(report))


def append(path, finding):
    with open(path, "a", encoding="utf-8") as file:
        print(finding, file=file)


def watch_warnings(report):
    shown = warnings.showwarning

    def show(message, category, filename, line, *rest):
        if "/sage_" in filename or "/runtimes/" in filename:
            report(f"{category.__name__}: {message}, at {filename}:{line}")
        else:
            shown(message, category, filename, line, *rest)

    warnings.showwarning = show
    warnings.filterwarnings("default", module="sage_")


def watch_calls(report):
    import fcntl
    import socket
    import subprocess
    import time

    def watch(owner, name, kind, blocks):
        real = getattr(owner, name)

        def watched(*args, **options):
            if _on_a_loop() and blocks(*args) and (callers := _callers()):
                _judge(kind, callers, report)
            return real(*args, **options)

        setattr(owner, name, watched)

    watch(time, "sleep", "sleep", lambda seconds: seconds > 0)
    # A runner or a command serves one agent or one caller, and cannot go on without its lock.
    if any(word.endswith(_SERVERS) for word in sys.orig_argv[:2]) or "sage_mcp" in sys.orig_argv:
        watch(fcntl, "flock", "flock", lambda _, how: not how & (fcntl.LOCK_NB | fcntl.LOCK_UN))
    for name in ("wait", "communicate"):
        watch(subprocess.Popen, name, "process wait", lambda child, *_: child.returncode is None)
    for name in ("accept", "connect", "recv", "recv_into", "sendall"):
        watch(socket.socket, name, "socket", lambda sock, *_: sock.getblocking())


def _judge(kind, callers, report):
    if not any(caller.startswith(ALLOWED.get(kind, ())) for caller in callers):
        report(f"{kind} on an event loop (use a thread), in {' < '.join(callers[:8])}")


class _OnImportOfAsyncio:
    """Most commands have no loop, and must not be made to import what a loop needs."""

    def __init__(self, report):
        self._report = report

    def find_spec(self, name, path=None, target=None):
        if name == "asyncio" and self._report:
            report, self._report = self._report, None
            watch_calls(report)


def _on_a_loop():
    events = sys.modules.get("asyncio.events")
    return hasattr(events, "_get_running_loop") and events._get_running_loop() is not None


def _callers():
    """The functions of sage's that led here from the loop, the nearest first."""
    callers, frame = [], sys._getframe()
    while frame and (module := frame.f_globals.get("__name__", "")) != "asyncio.events":
        if module.startswith("sage_"):
            callers.append(f"{module}.{frame.f_code.co_qualname}")
        frame = frame.f_back
    return callers
