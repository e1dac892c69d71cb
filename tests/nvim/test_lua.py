"""The plugin's formatter, linter and type checker, and its help."""

import re
import shutil

import pytest

from tests.support import tools

PLUGIN = tools.ROOT / "editors/nvim"


@pytest.fixture
def checkers():
    return tools.conda("lua-language-server=3.17.1", "selene=0.29.0", "stylua=2.5.2")


def test_it_is_formatted_and_passes_the_linter(checkers):
    tools.run(checkers / "stylua", "--check", ".", cwd=PLUGIN)
    tools.run(checkers / "selene", ".", cwd=PLUGIN)


def test_its_types_agree_with_neovims(checkers, program, tmp_path):
    env = tools.MACHINE_ENV | {"VIMRUNTIME": str(program.parents[1] / "share/nvim/runtime")}
    scratch = [f"--logpath={tmp_path}", f"--metapath={tmp_path}"]
    report = tools.run(checkers / "lua-language-server", f"--check={PLUGIN}", *scratch, env=env)
    assert "no problems found" in report


def test_the_help_has_fresh_tags_and_every_verb(sage, program):
    doc = shutil.copytree(PLUGIN / "doc", sage.root / "doc")
    tools.run(program, "--clean", "--headless", f"+helptags {doc}", "+quit", env=sage.env)
    assert (doc / "tags").read_text() == (PLUGIN / "doc/tags").read_text()
    source = "".join(each.read_text() for each in (PLUGIN / "lua/sage/verbs").iterdir())
    verbs = re.findall(r"^function M\.(\w+)", source, re.M)
    documented = re.findall(r"^:\S*Sage\S* \[?(\w+)", (doc / "sage.txt").read_text(), re.M)
    assert sorted(documented) == sorted(verbs)
