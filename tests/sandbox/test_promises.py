"""What the sandbox stops and what it lets through, with a shell script as the agent."""

import os
from pathlib import Path

import pytest

from tests.git.checkout import Checkout
from tests.sandbox import probes
from tests.support.sage import until

RUN = 'bash -c "$(cat)" 2>&1'


def hire(sage, name="a", level="sandbox", *flags):
    made = sage.bash(name, RUN, "--permissions", level, *(flags or ["--worktree"]))
    return Checkout(made["workdir"])


def said(sage, command, agent="a"):
    return sage.ask(agent, command)["output"].strip()


def request_of(sage, task):
    (request,) = [each for each in sage.finish(task)["requests"] if not each["answer"]]
    return request


@pytest.mark.parametrize("level", ["sandbox", "full"])
def test_every_promise_holds_and_is_broken_without_the_sandbox(sage, repo, site, level):
    with probes.planted(sage, repo, site) as tries:
        hire(sage, "a", level)
        output = said(sage, probes.script(tries))
    assert probes.broken(output) == ([] if level == "sandbox" else list(tries))


def test_ordinary_work_needs_no_request_and_its_commit_is_on_the_branch(sage, repo, site):
    with probes.planted(sage, repo, site):
        own = hire(sage)
        task = sage.ask("a", probes.WORK)
    assert task["output"].split()[-2:] == ["delegated", "WORKED"]
    assert not task["requests"]
    assert repo.git("log", "-1", "--format=%s", "sage/a") == "Add a test"
    assert own.git("status", "--porcelain", "--untracked-files=no") == ""
    assert not (own.root / ".claude").exists()
    repo.git("fsck", "--strict")


def test_all_of_git_works_inside_and_only_its_own_branch_comes_out(sage, repo):
    own = hire(sage)
    before = repo.git("for-each-ref", "refs/heads/main", "refs/tags", "refs/stash")
    play = "echo 1 >a; git add a; git stash -q; git stash pop -q; git commit -qm One; git tag v1"
    said(sage, f"{play}; git branch -f main; git config alias.x '!true'")
    assert repo.git("for-each-ref", "refs/heads/main", "refs/tags", "refs/stash") == before
    assert "alias" not in repo.read(".git/config")

    own.write({"b": "by hand\n"})
    own.commit()
    assert said(sage, "git log -2 --format=%s; git status --porcelain") == "Work\nOne"
    said(sage, "git commit -q --amend -m Reworded")
    assert repo.git("log", "-2", "--format=%s", "sage/a") == "Reworded\nOne"


def test_the_checkouts_own_git_folder_is_read_only(sage, repo):
    hire(sage, "a", "sandbox", "--workdir", ".")
    before = repo.bookkeeping()
    output = said(sage, "echo 1 >new; git status --short; git add new")
    assert "?? new" in output
    assert "Read-only" in output
    assert repo.bookkeeping() == before


def test_sage_runs_nothing_that_the_agent_left_in_a_nested_repository(sage, repo):
    repo.git("config", "submodule.recurse", "true")
    hire(sage)
    mark = sage.root / "ran"
    said(
        sage,
        f"""git init -q inner; cd inner; echo 1 >f; git add f; git commit -qm f; cd ..
        git submodule -q add ./inner inner; git commit -qm inner
        cd inner; echo '* filter=x' >.gitattributes
        git config filter.x.clean 'touch {mark}; cat'; git config core.fsmonitor 'touch {mark}'
        echo 2 >f""",
    )
    said(sage, "true")
    for verb in ("diff", "status", "sync", "merge", "rm"):
        sage.run(verb, "a", code=None)
    assert not mark.exists()


def test_another_host_is_a_request_that_can_be_allowed_once_or_always(sage, repo, site):
    listed, other, database = site(), site("127.0.0.3"), site("127.0.0.1")
    sage.configure(f'[sandbox]\nhosts = ["{listed.host}", "localhost:{database.server_port}"]\n')
    hire(sage)
    assert (
        said(sage, f"{probes.fetch(listed.url)}; {probes.fetch(database.url)}") == "a page\na page"
    )

    task = sage.send("a", probes.fetch(other.url))
    request = request_of(sage, task)
    assert (request["kind"], request["rule"]) == ("host", f"host:{other.host}")
    sage("approve", request["id"], "--deny")
    assert "403" in sage.finish(task)["output"]
    assert not other.visits
    assert f'add "{other.host}" to `hosts`' in sage.history("a", "notice")[-1]["payload"]["text"]

    for flags in ([], ["--always"]):
        task = sage.send("a", f"{probes.fetch(other.url)}; {probes.fetch(other.url)}")
        sage("approve", request_of(sage, task)["id"], *flags)
        assert sage.finish(task)["output"].count("a page") == 2
    assert said(sage, probes.fetch(f"{other.url}a?b=c")) == "a page"
    assert other.visits[-1] == "/a?b=c"


def test_verify_activate_the_set_up_and_the_checks_of_landing_are_inside(sage, repo):
    outside = Path(sage.env["HOME"], "left")
    attempt = f"touch {outside} || true"
    sage.configure(
        f'activate = "{attempt}; export A=1"\nworktree_setup = "{attempt}; touch made"\n'
    )
    hire(sage)
    task = sage.ask("a", "true", "--verify", f'{attempt}; [ "$A" = 1 ] && [ -e made ]')
    assert (task["status"], task["verified"]) == ("done", True)
    repo.hook("pre-commit", f"{attempt}; git write-tree && git diff --cached --stat | grep made")
    repo.hook("commit-msg", 'printf "\\nChecked: yes\\n" >>"$1"')
    sage("land", "a", "--verify", attempt)
    assert repo.git("log", "-1", "--format=%b").strip() == "Checked: yes"
    assert not outside.exists()


def test_children_are_inside_too_and_cannot_be_given_more(sage, repo):
    outside = Path(sage.env["HOME"], "left")
    hire(sage)
    sage.bash("free", RUN)
    for command, refusal in {
        "sage create -r bash --permissions full": "needs the permissions",
        f"sage create -r bash --workdir {repo.root}": "workdir",
        "sage create -r bash --workdir src": "workdir",
        "sage send free true": "sandbox",
        "sage doctor": "sandbox",
    }.items():
        assert refusal in said(sage, command)
    said(sage, "sage create child -r bash --permissions edit --workdir .")
    (sage.folder("child") / "handler.sh").write_text(f"handle_message() {{ {RUN}; }}")
    output = said(sage, f"sage call child 'touch {outside} || echo held' 100")
    assert output.endswith("held")
    assert "needs the permissions" in said(sage, "sage set child --permissions full")
    assert said(sage, "sage ls").split() == ["a", "child"]
    said(sage, "sage create apart -r bash --worktree")
    Checkout(sage.agent("apart")["workdir"]).write({"part": "done\n"})
    assert "cannot commit" in said(sage, "sage merge apart --commit")
    assert said(sage, "sage merge apart >/dev/null 2>&1; cat part") == "done"
    sage("create", "beside", "--worktree", "--parent", "a", "-p", "sandbox")
    assert "outside your sandbox" in said(sage, "sage merge beside")
    assert not outside.exists()


def test_settings_widen_it_and_a_hidden_place_is_no_attachment(sage, repo):
    user = Path(sage.env["HOME"])
    for name in ("cache", ".aws", ".ssh"):
        (user / name).mkdir()
        (user / name / "a.png").write_bytes(b"\x89PNG\r\n\x1a\ndummy")
    sage.configure('[sandbox]\nwrite = ["~/cache"]\nread = ["~/.aws"]\n')
    own = hire(sage)
    assert said(sage, "touch ~/cache/new && grep -c dummy ~/.aws/a.png") == "1"
    (own.root / "link.png").symlink_to(user / ".ssh/a.png")
    child = "sage create -r openai -m any --text hi"
    for path in (user / ".ssh/a.png", "link.png"):
        assert "may not read" in said(sage, f"{child} --attach {path}")


def test_nothing_outlives_a_cancel(sage, repo):
    hire(sage)
    task = sage.send("a", "setsid env -i sleep 987 & touch started; sleep 987")
    until(lambda: (Path(sage.agent("a")["workdir"]) / "started").exists())
    inside = [p for each in sage.processes() for p in each.children(True) if p.name() == "sleep"]
    sage("cancel", task)
    assert inside
    until(lambda: not any(each.is_running() for each in inside))


def test_it_works_for_a_user_who_is_not_root(sage, repo):
    as_user = ["--unshare-user", "--uid", "4321", "--cap-drop", "ALL", "--dev-bind", "/", "/"]
    program = sage.root / "bin/bwrap"
    hire(sage)
    sage("stop", "a")
    sage.run(*as_user, "sage", "start", "a", program=program)
    command = "id -u; touch ~/left mine; ls mine"
    output = sage.run(*as_user, "sage", "call", "a", command, "100", program=program).stdout
    assert output.split()[0] == "4321"
    assert "Read-only" in output
    assert output.split()[-1] == "mine"


def test_where_it_cannot_be_set_up_nothing_runs_and_doctor_says_why(sage, repo):
    hire(sage)
    sage("stop", "a")
    program = sage.root / "bin/bwrap"
    program.unlink()
    assert "install bubblewrap" in sage.run("create", "b", "-p", "sandbox", code=1).stderr
    assert "install bubblewrap" in sage.run("doctor", code=None).stdout

    program.write_text("#!/bin/sh\necho 'bwrap: setting up uid map: Permission denied' >&2; exit 1")
    os.chmod(program, 0o755)
    assert "user namespaces" in sage.run("create", "b", "-p", "sandbox", code=1).stderr
    sage("start", "a")
    assert sage.ask("a", f"touch {sage.root}/ran")["status"] == "failed"
    assert not (sage.root / "ran").exists()


def test_a_runtime_that_has_no_footprint_is_refused_and_so_is_the_home(sage, repo):
    (sage.home / "runtimes").mkdir(parents=True)
    (sage.home / "runtimes/old.py").write_text(
        "async def start(a): ...\nasync def inject(t): ...\n"
    )
    assert "footprint" in sage.run("create", "-r", "old", "-p", "sandbox", code=None).stderr
    home = ["--workdir", sage.env["HOME"]]
    assert "one project" in sage.run("create", "a", "-p", "sandbox", *home, code=None).stderr


def test_connections_go_on_through_the_users_own_proxy(sage, repo, site):
    further = site("127.0.0.1")
    sage.env["HTTPS_PROXY"] = further.url
    sage.configure('[sandbox]\nhosts = ["127.0.0.2"]\n')
    hire(sage)
    assert said(sage, probes.fetch("http://127.0.0.2/page")) == "a page"
    assert further.visits == ["127.0.0.2:80", "/page"]
