"""What sage itself does, outside the sandbox, with files that the agent can write."""

from pathlib import Path

import pytest

from tests.sandbox.test_promises import RUN, hire, said


@pytest.fixture
def key(sage):
    """A dummy in a place that the sandbox hides."""
    path = Path(sage.env["HOME"], ".ssh/key")
    path.parent.mkdir()
    path.write_text("opensesame\n")
    return path


@pytest.mark.parametrize("flags", [[], ["--worktree"]])
def test_a_workdir_that_is_dressed_as_a_git_folder_is_not_taken_for_one(sage, repo, key, flags):
    repo.write({"part/f": "1\n"})
    repo.commit()
    hire(sage, "a", "sandbox", "--workdir", "part", *flags)
    mark = sage.root / "ran"
    said(
        sage,
        f"""git init -q --bare /tmp/bare; cp -r /tmp/bare/* .; set="git config -f config"
        $set core.bare false; $set core.worktree "$PWD"; $set core.fsmonitor 'touch {mark}'""",
    )
    said(sage, f"git config -f config core.worktree {key.parent}")
    assert "opensesame" not in said(sage, f"cat {key}")
    assert not mark.exists()


def test_links_lead_sage_to_nothing_that_the_sandbox_keeps_away(sage, repo, key):
    own = hire(sage, "a", "sandbox", "--workdir", ".")
    said(
        sage,
        f"""mkdir -p .venv/lib/x/site-packages; touch .venv/pyvenv.cfg; echo '*' >.venv/.gitignore
        ln -s {key.parent} .venv/bin; ln -s {key} .venv/lib/x/site-packages/a.pth
        ln -s {key.parent} place; sage create child -r bash --worktree
        sage call child one 100
        rm place; mkdir place; echo new >place/key; echo key | tee .gitignore >.worktreeinclude
        sage fork child copy --to 0""",
    )
    child = Path(sage.agent("child")["workdir"])
    copies = [each for each in (child / ".venv").rglob("*") if not each.is_symlink()]
    assert not any("opensesame" in each.read_text() for each in copies if each.is_file())
    assert sage.agent("copy")
    assert key.read_text() == "opensesame\n"

    (child / "guess").write_text("opensesame\n")
    sage("comment", "child", "guess:1", "Is it?")
    (child / "guess").unlink()
    (child / "guess").symlink_to(key)
    assert sage("review", "child")["comments"][0]["outdated"]

    (own.root / ".sage-staging").symlink_to(key.parent)
    assert sage("merge", "child", "--only", "guess")["status"] == "merged"
    assert list(key.parent.iterdir()) == [key]


def test_a_merge_from_inside_neither_commits_nor_writes_what_is_read_only(sage, repo):
    repo.write({"bin/tool": "old\n"})
    repo.commit()
    head = repo.git("rev-parse", "HEAD")
    sage.env["PATH"] += f":{repo.root}/bin"
    sage.bash("a", RUN, "-p", "sandbox", "--workdir", ".", "--allow", "git commit")
    said(sage, "sage create child -r bash --worktree")
    child = Path(sage.agent("child")["workdir"])
    for name in ("bin/tool", "plain"):
        (child / name).write_text("new\n")

    assert "may not write bin/tool" in said(sage, "sage merge child")
    assert "cannot commit" in said(sage, "sage merge child --only plain --commit")
    said(sage, "sage merge child --only plain")
    assert (repo.read("bin/tool"), repo.read("plain")) == ("old\n", "new\n")
    assert repo.git("rev-parse", "HEAD") == head
