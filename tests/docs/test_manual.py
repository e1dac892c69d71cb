"""The manual's examples run, and its lists are whole."""

import re
import shlex
import subprocess
from pathlib import Path

import pytest

from sage_cli.command import Invocation
from sage_cli.main import commands
from sage_core.store import config

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "editors/vscode/README.md", *sorted(ROOT.glob("docs/*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("name", ["cli", "tasks", "files"])
def test_a_transcript_gives_what_it_shows(sage, name):
    _, *steps = re.split(r"^\$ ", "".join(blocks(ROOT / f"docs/{name}.md", "console")), flags=re.M)
    assert steps
    for step in steps:
        command, _, shown = step.partition("\n")
        done = subprocess.run(
            ["bash", "-c", command], env=sage.env, cwd=sage.cwd, capture_output=True, text=True
        )
        assert re.fullmatch(re.escape(shown).replace("…", r"\S+"), done.stdout), done


def test_every_sage_command_in_the_manual_parses():
    known = {command.name: command for command in commands()}
    text = "".join(block for page in PAGES for block in blocks(page, "sh")).replace("\\\n", "")
    examples = re.findall(r"(?:^|&& |\| )sage (\w+)(.*?)(?= &&| \| |$)", text, re.MULTILINE)
    assert len(examples) > 20
    for name, rest in examples:
        assert Invocation(known[name], shlex.split(rest, comments=True)).options


@each_page
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_every_command_and_limit_is_in_the_manual(tmp_path):
    for command in commands():
        assert f"`{command.name}`" in (ROOT / "docs/cli.md").read_text()
    files = ROOT / "docs/files.md"
    for key, default in config.Limits()._asdict().items():
        assert f"| `{key}` | {default} |" in files.read_text()
    (tmp_path / "config.toml").write_text(blocks(files, "toml")[0])
    assert config.load(tmp_path / "config.toml").limits.running == 4


def test_the_quick_tier_lists_tests_that_exist():
    for line in (ROOT / "tests/quick.txt").read_text().splitlines():
        path, _, name = line.partition("::")
        assert (ROOT / path).exists()
        assert not name or f"def {name}(" in (ROOT / path).read_text()
