"""Reading a flow's file, and the order in which its steps run. No process is started."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sage_core.api.flows.reading import FlowFile
from sage_core.base.errors import SageError
from sage_core.protocol.flows import SUCCEEDED
from sage_core.store import schedule

FIRST = '[[step]]\nname = "a"\ntext = """\n[[step]]\nneeds = 1\n"""\n'
SECOND = FIRST + '[[step]]  # the second\nname = "b"\ntext = "x"\n'


@pytest.mark.parametrize(
    ("source", "problem"),
    [
        (SECOND + 'need = ["a"]', "line 10: there is no key 'need' (did you mean 'needs'?)"),
        (SECOND + 'needs = ["aa"]', "line 10: there is no step 'aa' (did you mean 'a'?)"),
        (SECOND + 'needs = "a"', "line 10: needs must be a list, each item text"),
        (SECOND + 'needs = ["b"]', "line 10: these steps wait for each other: b needs b"),
        (FIRST + 'needs = ["b"]\n[[step]]\nname="b"\ntext="x"\nneeds=["a"]', "a needs b needs a"),
        (SECOND + "parallel = 2", "line 10: parallel belongs above the first step"),
        (SECOND + "[step.options]\nday = 2026-01-01", "line 10: a date or a time in options"),
        (SECOND.replace('"b"', '"a"'), "line 8: there is already a step 'a'"),
        (SECOND.replace('"b"', '"../b"'), "line 8: '../b' cannot be a step's name"),
        (FIRST + '\n[[step]]\nname = "b"', "line 8: this step needs a text"),
        ('land = true\ntext = "x"\n' + FIRST, "line 2: text belongs to a step"),
        ('\npermissions = "all"\n' + FIRST, "line 2: permissions must be one of read-only"),
        ("parallel = 0\n" + FIRST, "line 1: parallel must be 1 or more"),
        ('\n[step]\nname = "a"', "line 2: a flow needs steps, each under a line [[step]]"),
        (FIRST + "[[steps]]\n", "line 7: there is no key 'steps' (did you mean 'step'?)"),
        (FIRST + "land = yes", "is not valid TOML: Invalid value (at line 7"),
        (FIRST * 501, "has over 500 steps"),
    ],
    ids=lambda value: value[-30:],
)
def test_a_mistake_is_refused_with_its_line(source, problem):
    with pytest.raises(SageError) as refusal:
        FlowFile(source, "f.toml")
    assert problem in str(refusal.value)


def test_top_level_keys_are_defaults_but_the_budget_is_the_whole_flow_s():
    top = 'review = "codex"\nverify = "make"\nbudget_usd = 5\nfallback = ["codex", "gemini"]\n'
    read = FlowFile(top + SECOND + 'review = ""\nverify = ""\nbudget_usd = 1', "f.toml")
    first, second = read.steps
    assert (first["review"], first["options"]["verify"]) == ("codex", "make")
    assert "budget_usd" not in first["options"]
    assert second["review"] is None
    assert second["options"] == {"text": "x", "budget_usd": 1, "fallback": "codex,gemini"}
    assert read.whole["budget_usd"] == 5


@st.composite
def graphs(draw):
    """A flow's text, with its steps in any order."""
    tables = []
    for number in range(draw(st.integers(1, 7))):
        needs = draw(st.sets(st.integers(0, number - 1), max_size=3)) if number else ()
        tables.append(
            f'[[step]]\nname = "s{number}"\ntext = "do s{number}"\n'
            f"needs = {[f's{each}' for each in needs]}\n"
            f'review = "{draw(st.sampled_from(["", "other"]))}"\n'
            f"land = {draw(st.sampled_from(['true', 'false']))}\n"
        )
    return "".join(draw(st.permutations(tables)))


def steps_of(source):
    return [
        schedule.fresh(spec, "even" if place % 2 else "odd")
        for place, spec in enumerate(FlowFile(source, "f").steps)
    ]


def played(flow, dice, failing=()):
    """Run a flow to its end, with stages that end in any order. Returns those that began."""
    steps, progress, begun = {step["name"]: step for step in flow["steps"]}, {}, []
    while True:
        if not (move := schedule.next_move(flow, progress)):
            if not progress:
                return begun
            name = dice.choice(sorted(progress))
            may_hold = progress[name] == "busy" and dice.random() < 0.3
            progress[name] = "held" if may_hold else "over"
            continue
        kind, step = move
        stage = step["name"], step["stage"]
        if kind == "begin":
            assert all(steps[need]["status"] in SUCCEEDED for need in step["needs"])
            progress[step["name"]], step["status"] = "busy", "running"
            at_work = [n for n in progress if (progress[n], steps[n]["stage"]) == ("busy", "work")]
            assert len(at_work) <= flow["parallel"]
            begun.append(stage)
        elif kind == "conclude":
            del progress[step["name"]]
            step |= {"status": "failed"} if stage in failing else schedule.after_stage(step)
        else:
            step["status"] = "skipped"


def stages(step):
    names = ["work", *["review", "answer"] * bool(step["review"]), *["land"] * step["land"]]
    return [(step["name"], each) for each in names]


def dependants(steps, names):
    found = set(names)
    for step in steps:
        if found.intersection(step["needs"]):
            found.add(step["name"])
    return found


@settings(max_examples=150)
@given(graphs(), st.integers(1, 3), st.randoms(use_true_random=True))
def test_a_failure_stops_only_its_dependants_and_resuming_repeats_nothing(source, parallel, dice):
    flow = {"steps": steps_of(source), "parallel": parallel}
    whole = [stage for step in flow["steps"] for stage in stages(step)]
    failing = [stage for stage in whole if dice.random() < 0.15]
    first = played(flow, dice, failing)
    lost = {step["name"] for step in flow["steps"] if step["status"] not in SUCCEEDED}
    assert lost == dependants(flow["steps"], (name for name, _ in failing))
    assert schedule.outcome(flow) == ("failed" if failing else "done")

    flow["steps"] = schedule.resumed(flow["steps"], steps_of(source))
    second = played(flow, dice)
    assert schedule.outcome(flow) == "done"
    assert sorted(first + second) == sorted([*whole, *set(first).intersection(failing)])

    edited = dice.choice(flow["steps"])["name"]
    flow["steps"] = schedule.resumed(flow["steps"], steps_of(source.replace(f"do {edited}", "x")))
    anew = dependants(flow["steps"], [edited])
    assert sorted(played(flow, dice)) == sorted(stage for stage in whole if stage[0] in anew)


def test_a_vendor_at_its_limit_keeps_its_own_steps_waiting_and_no_others():
    source = "".join(f'[[step]]\nname = "s{number}"\ntext = "x"\n' for number in range(4))
    flow = {"steps": steps_of(source), "parallel": 1}
    flow["steps"][1]["runtime"] = "odd"
    flow["steps"][0]["status"] = "running"
    assert schedule.next_move(flow, {"s0": "busy"}) is None
    assert schedule.next_move(flow, {"s0": "held"}) == ("begin", flow["steps"][3])
