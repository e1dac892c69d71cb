"""What is read from git's files is what git itself says."""

import shutil
import subprocess

import pytest

from sage_core.base.errors import SageError
from sage_core.git import checkpoints
from sage_core.git.repo import find, require
from tests.git.checkout import Checkout

NAMES = ("HEAD", "refs/heads/main", "refs/heads/a", "refs/heads/a/b", "refs/heads/none")
STEPS = (
    "branch a/b",
    "commit --allow-empty -m Next",
    "pack-refs --all",
    "branch -f a/b main",
    "checkout --detach",
    "checkout -b é",
    "symbolic-ref refs/heads/alias refs/heads/main",
    "symbolic-ref HEAD refs/heads/alias",
    "checkout --orphan unborn",
    "rm -rf .",
    "commit --allow-empty -m Empty",
    "branch -D a/b",
    "replace main unborn",
    "gc",
)


def test_refs_and_trees_are_as_git_has_them(tmp_path):
    checkout = Checkout.new(tmp_path / "repo")
    for step in STEPS:
        checkout.git(*step.split())
        repo = require(checkout.root)
        branch = checkout.git("symbolic-ref", "-q", "--short", "HEAD", check=False)
        assert repo.branch() == (branch or None), step
        for name in NAMES:
            commit = checkout.git("rev-parse", "-q", "--verify", name, check=False) or None
            assert repo.resolve(name) == commit, (step, name)
            if commit:
                assert repo.tree_of(commit) == checkout.git("rev-parse", f"{name}^{{tree}}"), step


def test_a_checkout_is_found_afresh_once_it_has_changed(tmp_path):
    checkout = Checkout.new(tmp_path / "repo")
    (inner := checkout.root / "inner").mkdir()
    assert require(inner).root == checkout.root
    checkout.git("init", "inner")
    repo = require(inner)
    assert repo.root == inner
    checkout.git("-C", "inner", "config", "core.bare", "true")
    assert find(inner) is None
    shutil.rmtree(inner)
    with pytest.raises(SageError):
        repo.resolve("refs/heads/main")


def test_a_checkpoint_of_unchanged_files_only_scans_them(tmp_path, monkeypatch):
    root = Checkout.new(tmp_path / "repo").root
    first = checkpoints.save(require(root), "a", tmp_path)
    run, calls = subprocess.run, []
    monkeypatch.setattr(subprocess, "run", lambda *a, **k: calls.append(a) or run(*a, **k))
    assert checkpoints.save(require(root), "a", tmp_path) == first
    assert len(calls) == 2, calls
