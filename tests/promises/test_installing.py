"""The wheel, and an install straight from git, work outside the checkout."""

import shutil
import sys

import pytest

from tests.support import tools

UV = [sys.executable, "-m", "uv", "--quiet"]


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    """The present files as a repository of their own, so that building leaves ours clean."""
    clone = tmp_path_factory.mktemp("clone")
    for name in tools.run(
        "git", "ls-files", "-co", "--exclude-standard", cwd=tools.ROOT
    ).splitlines():
        if (tools.ROOT / name).is_file():
            (clone / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(tools.ROOT / name, clone / name)
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    for command in (["init", "-q"], ["add", "-A"], [*identity, "commit", "-qm", "all"]):
        tools.run("git", *command, cwd=clone)
    return clone


@pytest.fixture(params=["wheel", "git"])
def installed(request, clone, tmp_path):
    source = f"git+{clone.as_uri()}"
    if request.param == "wheel":
        tools.run(*UV, "build", "--out-dir", tmp_path / "dist", clone)
        (source,) = (tmp_path / "dist").glob("*.whl")
    tools.run(*UV, "venv", "--python", sys.executable, tmp_path / "venv")
    tools.run(*UV, "pip", "install", "--python", tmp_path / "venv", source)
    return tmp_path / "venv/bin"


def test_it_runs_a_task_and_names_the_extras_that_it_lacks(sage, installed):
    def run(program, *args, **options):
        return sage.run(*args, program=installed / program, **options)

    sage.env["PATH"] = str(sage.root / "bin")
    run("sage", "create", "w")
    (sage.folder("w") / "handler.sh").write_text("handle_message() { sage ls; }")
    assert run("sage", "call", "w", "x").stdout == "w\n"
    for program in ("sage-mcp", "sage-lsp", "ll-agent", "ll-context", "ll-eval", "ll-print"):
        assert program in run(program, "--help").stdout
    assert "[local]" in run("sage", "run", "-r", "local", "x", code=1).stderr
    assert "[cluster]" in run("sage", "worker", "127.0.0.1:1", code=1).stderr
