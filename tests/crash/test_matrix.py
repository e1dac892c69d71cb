"""A seeded sample of the crash matrix. `scripts/bench crashes` runs all of it."""

import random

import pytest

from tests.support import crashes


@pytest.mark.timeout(300)
@pytest.mark.parametrize(("scenario", "role"), crashes.rows())
def test_a_fault_at_any_write_loses_nothing(scenario, role, seed):
    fault = random.Random(f"{seed} {scenario} {role}").choice(crashes.faults(scenario, role))
    print(fault)
    crashes.run(fault)


@pytest.mark.timeout(300)
def test_the_matrix_goes_red_without_the_atomic_claim():
    def run_all():
        for step in range(1, 12):
            crashes.run(crashes.Fault("send", "runner", step, "kill"), WITHOUT_THE_ATOMIC_CLAIM="1")

    with pytest.raises(AssertionError, match="became 2 tasks"):
        run_all()
