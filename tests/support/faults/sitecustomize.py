"""Put on PYTHONPATH, this makes one write to the store go wrong in one of sage's processes.

FAULT is `ROLE STEP KIND TALLY`. Each write by a process in that role (`door` or `runner`) adds a
byte to the file TALLY, and write number STEP meets the fault:

    kill     SIGKILL before the write, or half way through it if it appends
    massacre the same, for the runner's keeper too
    full     the write fails as on a full disk
    stuck    so do all of this process's later writes

The role `git` is a door whose steps are also each program that it starts and each write to a
checkout. Its faults are `kill`, `hangup` and `terminate`, the last two with SIGHUP and SIGTERM.
"""

import errno
import os
import shutil
import signal
import sys

ROLE, STEP, KIND, TALLY = os.environ["FAULT"].split(" ", 3)
HOME = os.environ["SAGE_HOME"]
WATCHED = os.path.dirname(HOME) if ROLE == "git" else HOME
SIGNALS = {"hangup": signal.SIGHUP, "terminate": signal.SIGTERM}
real = {
    name: getattr(os, name)
    for name in ("open", "write", "pwrite", "rename", "unlink", "mkdir", "fsync")
}
paths = {}
stuck = False
forebears = [os.getpid()]
"""The launcher, the keeper and the runner, as far as this process."""
os.register_at_fork(after_in_child=lambda: forebears.append(os.getpid()))


def step(path, needs_space=True, tear=None):
    global stuck
    if not str(path).startswith(WATCHED) or "/run/bells" in str(path):
        return
    with open(TALLY, "ab", buffering=0) as tally:
        tally.write(b".")
        due = tally.tell() == int(STEP)
    if due and KIND in ("kill", "massacre"):
        if tear:
            tear()
        if KIND == "massacre" and forebears[1:2] == [os.getppid()]:
            os.kill(os.getppid(), signal.SIGKILL)
        os.kill(os.getpid(), signal.SIGKILL)
    if due and KIND in SIGNALS:
        os.kill(os.getpid(), SIGNALS[KIND])
        return
    stuck |= due and KIND == "stuck"
    if (due or stuck) and needs_space:
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(path))


def faulty_open(path, flags, *args, **options):
    if flags & os.O_CREAT and os.path.isdir(os.path.dirname(path)) and not os.path.exists(path):
        step(path)
    descriptor = real["open"](path, flags, *args, **options)
    paths[descriptor] = path, os.fstat(descriptor)
    return descriptor


def path_of(descriptor):
    path, opened = paths.get(descriptor, ("", None))
    return path if opened and os.path.samestat(opened, os.fstat(descriptor)) else ""


def faulty_write(descriptor, data):
    step(path_of(descriptor), tear=lambda: real["write"](descriptor, data[: len(data) // 2]))
    return real["write"](descriptor, data)


def faulty_rename(source, target):
    if os.environ.get("WITHOUT_THE_ATOMIC_CLAIM") and str(target).endswith(".task.json"):
        shutil.copy(source, target)
        return os.unlink(source)
    step(target)
    return real["rename"](source, target)


def guarded(name, where, needs_space=True):
    def faulty(first, *args, **options):
        step(where(first), needs_space)
        return real[name](first, *args, **options)

    return faulty


own_role = "runner" if "sage_core.runner" in sys.orig_argv else "git" if ROLE == "git" else "door"
if own_role == ROLE == "git":
    sys.addaudithook(lambda event, _: event == "subprocess.Popen" and step(HOME))
if own_role == ROLE:
    os.open, os.write, os.rename = faulty_open, faulty_write, faulty_rename
    os.pwrite, os.fsync = guarded("pwrite", path_of), guarded("fsync", path_of)
    os.unlink = guarded("unlink", lambda path: path if os.path.lexists(path) else "", False)
    os.mkdir = guarded("mkdir", lambda path: "" if os.path.exists(path) else path)
