"""An agent's changes are told apart from the user's, and a rewind loses no byte."""

import os
import time

from sage_core.git.diffs import Diff, Place
from sage_core.git.repo import Repo, require
from tests.git.checkout import POEM, Checkout
from tests.support import release
from tests.support.sage import Sage

SHELL = 'eval "$(cat)"'


def reword(number, text):
    return f"sed -i.old '{number}s/.*/{text}/' poem.txt; rm poem.txt.old"


def paths(diff):
    return [file["path"] for file in diff["files"]]


def objects_size(project):
    return sum(each.stat().st_size for each in project.root.glob(".git/objects/??/*"))


def test_the_users_later_work_is_neither_shown_nor_taken_back(sage, project):
    sage.bash("w", SHELL, "--workdir", ".")
    sage.ask("w", f"{reword(2, 'theirs')}; echo 1 > made")
    project.reword(15, "mine")
    project.write({"notes": "mine\n"})
    diff = sage("diff", "w")
    assert (paths(diff), "mine" in diff["patch"]) == (["made", "poem.txt"], False)
    assert sage("peek", "w")["files"] == ["made", "poem.txt"]

    start = project.state()
    listed = sage.run("rewind", "w", "--to", 0, "--files", "--dry-run").stdout.splitlines()
    assert (listed[1:], project.state()) == (["would delete made", "would change poem.txt"], start)
    sage("rewind", "w", "--to", 0, "--files")
    assert project.read("poem.txt") == POEM.replace("line 15", "mine")
    assert (project.read("notes"), (project.root / "made").exists()) == ("mine\n", False)

    project.write({"since": "mine too\n"})
    rewound = project.state()
    sage("rewind", "w", "--undo")
    assert project.files() == start[0] | {"since": (b"mine too\n", False)}
    sage("rewind", "w", "--redo")
    assert (project.state(), sage("history", "w")["turns"]) == (rewound, [])


def test_the_same_lines_stop_a_rewind_unless_it_is_of_the_whole_checkout(sage, project):
    start = project.files()
    sage.bash("w", SHELL, "--workdir", ".")
    sage.ask("w", f"{reword(2, 'theirs')}; echo 1 > made")
    project.reword(2, "mine")
    project.write({"notes": "mine\n"})
    edited = project.files()
    assert sage("diff", "w")["overlaps"] == ["poem.txt"]
    assert "since in poem.txt" in sage.run("rewind", "w", "--to", 0, "--files", code=1).stderr
    assert (project.files(), len(sage("history", "w")["turns"])) == (edited, 1)
    assert not (sage.folder("w") / "rewinds").exists()
    sage("rewind", "w", "--to", 0, "--whole")
    assert project.files() == start
    sage("rewind", "w", "--undo")
    assert project.files() == edited


def test_a_rewind_keeps_what_a_filter_strips(sage, project):
    project.git("config", "filter.strip.clean", "grep -v ^output")
    project.write({".gitattributes": "*.nb filter=strip\n", "a.nb": "one\noutput 1\ntwo\n"})
    project.commit()
    sage.bash("w", SHELL, "--workdir", ".")
    sage.ask("w", r"printf 'ONE\noutput 1\ntwo\n' > a.nb")
    before = sage("rewind", "w", "--to", 0, "--files")["before"]
    assert project.read("a.nb") == "one\noutput 1\ntwo\n"
    assert project.git("show", f"{before}:a.nb") == "ONE\noutput 1\ntwo"


def test_a_rewind_loses_no_line_that_is_appended_meanwhile(sage, project):
    sage.bash("w", SHELL, "--workdir", ".")
    sage.ask("w", reword(1, "theirs"))
    rewind, written = sage.popen("rewind", "w", "--to", 0, "--files"), []
    while rewind.poll() is None:
        written.append(f"appended {len(written)}")
        with open(project.root / "poem.txt", "a") as poem:
            print(written[-1], file=poem)
        time.sleep(0.01)
    said = rewind.communicate()[1]
    assert rewind.returncode == 0 or "another program is writing to poem.txt" in said
    found = [
        line for path in project.root.glob("poem.txt*") for line in path.read_text().split("\n")
    ]
    assert set(written) <= set(found)
    assert project.read("poem.txt").startswith("theirs" if rewind.returncode else "line 1")


def test_a_rewind_knows_the_branch_and_forgets_the_failure(sage, project):
    sage.bash("w", SHELL, "--workdir", ".")
    first = sage.ask("w", "touch one")
    assert sage.ask("w", "touch two; false")["status"] == "failed"
    project.git("checkout", "-q", "-b", "release")
    assert "on the branch main" in sage.run("rewind", "w", "--to", 1, "--files", code=1).stderr
    rewound = sage("rewind", "w", "--to", 1, "--files", "--force")
    assert (rewound["files"], rewound["last"]["id"]) == (["two"], first["id"])
    assert sage("rewind", "w", "--undo")["last"]["status"] == "failed"


def test_a_diff_is_of_a_task_a_turn_a_folder_or_everything(sage, project):
    sage.bash("w", SHELL, "--workdir", "src")
    sage.ask("w", "echo 1 > first")
    project.write({"between": "mine\n"})
    task = sage.ask("w", r"echo 2 > ../second; touch $'\xff'", "--verify", "touch formatted")
    assert task["changed"] == ["../second", "?", "formatted"]
    assert paths(sage("diff", "w")) == ["second", "src/formatted", "src/?"]
    assert paths(sage("diff", "w", "--turn", 1)) == ["src/first"]
    assert paths(sage("diff", "w", "src/", "--all")) == ["src/first", "src/formatted", "src/?"]
    assert "has no turn 3" in sage.run("diff", "w", "--turn", 3, code=1).stderr

    whole, pages = sage("diff", "w", "--all"), [sage("diff", "w", "--all", "--limit", 200)]
    while cursor := pages[-1]["cursor"]:
        pages.append(sage("diff", "w", "--all", "--limit", 200, "--cursor", cursor))
    assert ("".join(page["patch"] for page in pages), len(pages)) == (whole["patch"], 3)
    stale = sage.run("diff", "w", "--cursor", pages[0]["cursor"], code=1)
    assert "start again" in stale.stderr


def test_a_page_of_a_diff_reads_only_its_own_files(repo, monkeypatch):
    repo.write({f"file{number:03}": POEM * 10 for number in range(300)})
    repo.commit()
    diff, run, read = Diff(require(repo.root), "HEAD~", "HEAD"), Repo.run, []
    files = diff.files(counted=False)
    monkeypatch.setattr(Repo, "run", lambda *a, **k: read.append(run(*a, **k)) or read[-1])
    text, rest = diff.page(files, Place(150, 0), 4000)
    assert (text.startswith("diff --git a/file150 "), len(text), rest.file) == (True, 4000, 152)
    assert sum(map(len, read)) < 2 * len(text)


def test_checkpoints_are_bounded_out_of_sight_and_cleaned_away(sage, project):
    project.reword(1, "stashed, and dropped by mistake")
    stash = project.git("stash", "create")
    project.write({"data.bin": os.urandom(6 << 20)})
    sage.bash("w", SHELL, "--workdir", ".")
    for _ in range(2):
        sage.ask("w", "head -c 1000000 /dev/urandom > model.bin")
    (notice,) = sage.history("w", "notice")
    assert notice["payload"]["text"].endswith(": data.bin")
    assert sage("diff", "w", "--stat")["skipped"] == ["data.bin"]
    assert sage("rewind", "w", "--to", 1, "--files")["skipped"] == ["data.bin"]
    assert project.git("log", "--all", "--format=%s") == "Work"
    assert 2e6 < objects_size(project) < 3e6

    sage("clean", "--older-than", "1d")
    sage("rewind", "w", "--undo")
    assert sage("clean", "--older-than", 0)["bytes"] > 2e6
    assert (objects_size(project) < 1e4, os.listdir(sage.folder("w") / "rewinds")) == (True, [])
    assert "dropped by mistake" in project.git("show", f"{stash}:poem.txt")
    assert "cleaned away" in sage.run("rewind", "w", "--to", 0, "--files", code=1).stderr
    sage.ask("w", "rm model.bin")
    assert sage("rewind", "w", "--to", 2, "--files")["files"] == ["model.bin"]
    project.git("fsck", "--no-reflogs")


def test_clean_removes_one_off_agents_blobs_logs_and_stray_refs(sage, project):
    names = [
        sage("run", "hi", "-r", "bash", *flags)["agent"]
        for flags in ([], ["--worktree"], ["--worktree"])
    ]
    Checkout(sage.agent(names[2])["workdir"]).write({"work": "unmerged"})
    sage("run", "hi", "-r", "bash", "--name", "named")
    sage("stop", "named")
    blobs = sage.folder("named") / "blobs"
    blobs.mkdir()
    for name in ("used", "unused"):
        (blobs / f"{name}.json").write_text("{}")
    with open(sage.folder("named") / "history.jsonl", "a") as history:
        print('{"type": "tool_result", "payload": {"blob": "blobs/used.json"}}', file=history)
    (sage.home / "logs/gone.log").write_text("old")
    project.git("update-ref", "refs/sage/checkpoints/gone", "HEAD")

    assert sage("clean", "--older-than", "1d")["agents"] == []
    cleaned = sage("clean", "--older-than", 0)
    assert (set(cleaned["agents"]), cleaned["unmerged"]) == (set(names[:2]), names[2:])
    assert {each["name"] for each in sage("status")["agents"]} == {"named", names[2]}
    assert (os.listdir(blobs), (sage.home / "logs/gone.log").exists()) == (["used.json"], False)
    assert project.git("for-each-ref", "refs/sage/checkpoints/gone") == ""


def test_the_checkpoints_and_rewinds_of_the_first_release_still_work(tmp_path):
    sage = Sage(tmp_path / "upgraded", release.programs())
    project = Checkout.new(sage.cwd)
    try:
        sage.bash("w", SHELL, "--workdir", ".")
        for number in (1, 2, 3):
            sage.ask("w", f"echo {number} > n")
        sage("rewind", "w", "--to", 2, "--files")
        sage.close()
        sage.programs = Sage(tmp_path / "today").programs
        assert sage("diff", "w")["patch"].endswith("-1\n+2\n")
        sage("rewind", "w", "--undo")
        assert project.read("n") == "3\n"
        sage.ask("w", "echo 4 > n")
        sage("clean", "--older-than", "1d")
        project.git("gc", "-q", "--prune=now")
        rewound = sage("rewind", "w", "--to", 1, "--files")
        assert (project.read("n"), "end of turn 2" in rewound["warnings"][0]) == ("1\n", True)
    finally:
        sage.close()
