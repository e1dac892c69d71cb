"""`pr`, with the real `gh`, a bare remote and a stand-in for GitHub's API."""

from tests.git.checkout import POEM, Checkout
from tests.support import tools
from tests.support.github import PROJECT, github


def test_a_pull_request_has_the_agents_work_and_nothing_of_the_users(sage, project):
    project.git("clone", "-q", "--bare", ".", sage.root / "remote.git")
    remote = Checkout(sage.root / "remote.git")
    project.git("remote", "add", "origin", remote.root)
    project.git("remote", "add", "github", PROJECT)
    project.write({"unpushed": "mine"})
    project.commit()
    project.make_dirty()
    before = project.state()
    tree = Checkout(sage("create", "w", "--worktree")["workdir"])
    tree.reword(12, "agent")
    assert "gh is not on the PATH" in sage.run("pr", "w", code=1).stderr

    sage.link(tools.conda("gh=2.102.0") / "gh")
    with github() as (env, pulls):
        sage.env |= env
        opened = sage("pr", "w", "--draft", "-m", "Reword\n\nIt scans better.")
        assert (opened["status"], opened["url"]) == ("opened", f"{PROJECT}/pull/1")
        assert sage("pr", "w")["status"] == "unchanged"
        tree.write({"new": ""})
        assert sage("pr", "w", "-m", "Add more")["status"] == "updated"
        tree.write({"notes.txt": "mine\nand the agent's\n"})
        assert "notes.txt" in sage.run("pr", "w", code=1).stderr

    fields = ("title", "body", "headRefName", "baseRefName", "draft")
    assert [[each[field] for field in fields] for each in pulls] == [
        ["Reword", "It scans better.", "sage/w", "main", True]
    ]
    assert remote.git("log", "--format=%s", "sage/w") == "Add more\nReword\nWork"
    assert remote.git("show", "sage/w:poem.txt") + "\n" == POEM.replace("line 12", "agent")
    assert "mine" not in remote.git("cat-file", "--batch-all-objects", "--batch", errors="replace")
    assert project.state() == before
