import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sage_core.base.errors import SageError
from sage_core.git import checkpoints, disk, snapshots
from sage_core.git.repo import find, require
from tests.git.checkout import Checkout


def take(repo, name="agent"):
    return checkpoints.save(require(repo.root), name, repo.root.parent / "cache").commit


def restore(repo, commit):
    present = take(repo)
    found = require(repo.root)
    plan = disk.plan(found, present, commit, raw=True, spare_ignored=True)
    plan.refuse_conflicts()
    disk.write(found, plan)
    return present


def held(repo, commit):
    return set(repo.git("ls-tree", "-rz", "--name-only", commit).split("\0")[:-1])


def test_a_checkpoint_holds_the_present_files_and_disturbs_nothing(repo):
    repo.make_dirty()
    for name in ("reference-transaction", "post-index-change", "pre-commit"):
        repo.hook(name, "exit 1")
    repo.git("config", "commit.gpgSign", "true")
    before, index = repo.state(), (repo.root / ".git/index").read_bytes()
    commit = take(repo)
    assert held(repo, commit) == {".gitignore", "notes.txt", "poem.txt", "src/app.py"}
    assert repo.git("show", f"{commit}:poem.txt") + "\n" == repo.read("poem.txt")
    assert (repo.root / ".git/index").read_bytes() == index
    assert repo.state() == before


@pytest.mark.parametrize("name", ["agent", "a..b", "a.lock", "a."])
def test_checkpoints_outlive_garbage_collection_until_they_are_forgotten(repo, name):
    first = take(repo, name)
    repo.write({"new": "1"})
    take(repo, name)
    repo.git("gc", "-q", "--prune=now")
    assert "poem.txt" in held(repo, first)
    checkpoints.forget(repo.root, name)
    assert repo.git("for-each-ref", "refs/sage") == ""


def test_there_is_none_outside_a_repository(repo, tmp_path, monkeypatch):
    repo.write({"build/out": ""})
    assert find(tmp_path) is None
    assert find(repo.root / "build") is None
    monkeypatch.setenv("HOME", str(repo.root))  # a repository of dotfiles
    assert find(repo.root / "src") is None


def test_a_stray_git_folder_is_no_repository(repo, tmp_path):
    (repo.root / "src/.git").mkdir()
    assert find(repo.root / "src").root == repo.root
    (tmp_path / ".git").mkdir()
    assert find(tmp_path) is None


def test_before_the_first_commit(tmp_path):
    repo = Checkout.new(tmp_path / "new", commit=False)
    assert "poem.txt" in held(repo, take(repo))
    assert repo.git("ls-files") == ""


def test_in_the_middle_of_a_conflicted_merge(repo):
    repo.git("checkout", "-q", "-b", "other")
    repo.reword(1, "other")
    repo.commit()
    repo.git("checkout", "-q", "main")
    repo.reword(1, "main")
    repo.commit()
    repo.git("merge", "other", check=False)
    assert "<<<<<<<" in repo.git("show", f"{take(repo)}:poem.txt")
    assert repo.git("ls-files", "--unmerged")


def test_the_variables_of_an_enclosing_hook_are_dropped(repo, tmp_path, monkeypatch):
    other = Checkout.new(tmp_path / "other")
    repo.write({"new": "1"})
    with monkeypatch.context() as hook:
        hook.setenv("GIT_DIR", str(other.root / ".git"))
        hook.setenv("GIT_INDEX_FILE", str(other.root / ".git/index"))
        commit = take(repo)
    assert "new" in held(repo, commit)
    assert other.git("for-each-ref", "refs/sage") == ""


def test_the_cache_never_changes_the_answer(repo):
    repo.write({"deps/big.js": "1", "build/kept": "1", "same-size": "1"})
    assert "deps/big.js" in held(repo, take(repo))
    repo.write({".gitignore": "deps/\nbuild/\n", "same-size": "2"})
    commit = take(repo)
    assert "deps/big.js" not in held(repo, commit)
    assert repo.git("show", f"{commit}:same-size") == "2"
    repo.git("add", "--force", "build/kept")
    assert "build/kept" in held(repo, take(repo))


def test_a_snapshot_survives_the_collection_of_what_its_cache_names(repo):
    repo.write({"new": "in no commit"})
    os.utime(repo.root / "new", (1e9, 1e9))  # git reads again what is as new as its index
    first = snapshots.take(require(repo.root))
    repo.git("gc", "-q", "--prune=now")
    assert snapshots.take(require(repo.root)) == first
    assert repo.git("show", f"{first.tree}:new") == "in no commit"


def test_a_new_file_is_left_out_once_it_has_grown_too_large(repo, monkeypatch):
    monkeypatch.setattr(snapshots, "CHECKPOINT", snapshots.Limits(20, 1000, 1000))
    repo.write({"it's.log": "short"})
    assert "it's.log" in held(repo, take(repo))
    repo.write({"it's.log": "longer than that by far"})
    repo.reword(1, "tracked, so of any size")
    assert held(repo, take(repo)) == {".gitignore", "poem.txt", "src/app.py"}


def test_other_repositories_and_huge_new_files_are_left_out(repo):
    Checkout.new(repo.root / "vendored", commit=False)
    with open(repo.root / "weights.bin", "wb") as file:
        file.truncate(snapshots.CHECKPOINT.new_file + 1)
    os.mkfifo(repo.root / "pipe")
    assert held(repo, take(repo)) == {".gitignore", "poem.txt", "src/app.py"}


def test_checkpoints_taken_at_once_are_all_kept(repo):
    with ThreadPoolExecutor(6) as pool:
        commits = set(pool.map(lambda _: take(repo), range(6)))
    repo.git("gc", "-q", "--prune=now")
    assert all("poem.txt" in held(repo, commit) for commit in commits)


def test_restoring_can_be_undone_and_leaves_the_bookkeeping_alone(repo):
    repo.make_dirty()
    first, before = take(repo), repo.state()
    repo.write({"poem.txt": "gone", "notes.txt": None, "deep/er/new": b"\0\1"})
    after = repo.state()
    present = restore(repo, first)
    assert repo.state() == before
    assert not (repo.root / "deep").exists()
    restore(repo, present)
    assert repo.state() == after


def test_restoring_spares_a_file_that_was_ignored_then(repo):
    repo.write({".env": "KEY=1"})
    first = take(repo)
    repo.write({".gitignore": ""})
    present = restore(repo, first)
    assert repo.read(".env") == "KEY=1"
    restore(repo, present)
    assert repo.read(".gitignore") == ""


def test_restoring_never_overwrites_what_no_checkpoint_holds(repo):
    repo.write({"data": "old"})
    first = take(repo)
    repo.write({".gitignore": "data\n", "data": "precious"})
    before = repo.state()
    with pytest.raises(SageError, match="in data have edits that git does not see"):
        restore(repo, first)
    assert repo.state() == before


def test_a_private_file_stays_private(repo):
    (repo.root / "poem.txt").chmod(0o600)
    first = take(repo)
    repo.reword(1, "changed")
    restore(repo, first)
    assert (repo.root / "poem.txt").stat().st_mode & 0o777 == 0o600


NAMES = st.sampled_from(["a", "-b", "é f", ":(glob)*", 'q"\n'])
LEAVES = st.sampled_from([b"", b"one\r\n", b"\0\xff", "program", Path("a"), Path("..")])
TREES = st.dictionaries(NAMES, LEAVES | st.dictionaries(NAMES, LEAVES, max_size=2), max_size=4)


def plant(folder, tree):
    folder.mkdir()
    for name, content in tree.items():
        if isinstance(content, dict):
            plant(folder / name, content)
        elif isinstance(content, Path):
            (folder / name).symlink_to(content)
        else:
            (folder / name).write_bytes(b"#!" if content == "program" else content)
            (folder / name).chmod(0o755 if content == "program" else 0o644)


@settings(max_examples=30)
@given(TREES, TREES)
def test_any_files_can_be_restored_over_any_others(first, second):
    with TemporaryDirectory() as folder:
        repo = Checkout.new(Path(folder, "repo"), commit=False)
        plant(repo.root / "tree", first)
        commit, files = take(repo), repo.files()
        shutil.rmtree(repo.root / "tree")
        plant(repo.root / "tree", second)
        restore(repo, commit)
        assert repo.files() == files
