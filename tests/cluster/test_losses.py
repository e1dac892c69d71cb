"""Workers and schedulers that go away."""

import json
import signal

from tests.cluster.lab import Lab, sleepers
from tests.cluster.test_turns import STUBBORN, done
from tests.support.sage import until

RECALL = """#!
say({"resume": turn.resume, "recalls": "xyzzy" in str(turn.context), "at": turn.agent.env["HOME"]})
turn.emit(events.resume("conversation"))"""


def test_a_killed_worker_interrupts_the_task_and_nothing_runs_it_again(sage, hire, remote):
    def add_runtime(machine):
        source = 'runtime_inject() { echo run >> "$HOME/runs"; eval "$(cat)"; }\n'
        (machine.home / "runtimes/counted.sh").write_text(source)

    def runs():
        return sum(len(file.read_text().split()) for w in workers for file in w.root.glob("*/runs"))

    add_runtime(sage)
    workers = hire(2, "--slots", 1, "-r", "counted", prepare=add_runtime)
    sage("create", "a", "-r", "counted", *remote)
    task = sage.send("a", STUBBORN)
    until(lambda: len(sleepers(*workers)) == 3 and "begun" in sage.said("a"))
    lost, spare = sorted(workers, key=lambda each: not sleepers(each))
    lost.process.kill()

    ended = sage.finish(task)
    assert (ended["status"], ended["output"].strip()) == ("interrupted", "begun")
    assert f"{lost.home} was lost; `sage retry {task}`" in ended["error"]
    until(lambda: not lost.processes())
    assert done(sage.ask("a", "echo the one slot is free")) == "the one slot is free"
    assert runs() == 2

    sage.run("retry", task)
    until(lambda: sleepers(spare))
    spare.process.send_signal(signal.SIGINT)
    assert spare.process.wait() == 0
    assert "Traceback" not in spare.complaints
    assert sage.finish(task)["status"] == "interrupted"
    until(lambda: not spare.processes())


def test_an_agent_returns_to_its_conversation_or_goes_on_from_the_history(sage, lab, hire, remote):
    def recall():
        return json.loads(done(sage.ask("a", RECALL)))

    workers = hire(2, "--slots", 1, "-r", "deaf")
    sage("create", "a", "-r", "deaf", *remote)
    sage.ask("a", "The password is xyzzy.")
    at = recall()["at"]
    holder, other = sorted(workers, key=lambda each: each.env["HOME"] != at)
    assert recall() == {"resume": "conversation", "recalls": False, "at": at}

    holder.process.terminate()
    holder.process.wait()
    holder.join(lab.address, "-r", "deaf").joined()
    assert recall() == {"resume": "conversation", "recalls": False, "at": at}

    holder.process.terminate()
    holder.process.wait()
    assert recall() == {"resume": None, "recalls": True, "at": other.env["HOME"]}
    assert "going on from the history" in sage.history("a", "error")[0]["payload"]["text"]


def test_a_lost_scheduler_ends_the_turn_and_the_worker(sage, tmp_path):
    with Lab(tmp_path) as lab:
        (worker,) = lab.workers(1)
        sage.bash("a", "sleep 987", "--cluster", lab.address)
        task = sage.send("a", "go")
        until(lambda: sleepers(worker))
        lab.head.process.kill()
        assert sage.finish(task)["status"] == "interrupted"
        assert "Traceback" not in (sage.home / "logs/a.log").read_text()
        assert worker.process.wait() == 1
        assert "has gone; start this when it is back" in worker.complaints
        until(lambda: not worker.processes())
