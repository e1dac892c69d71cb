"""Every real, pinned agent CLI, against the scripted model, in a folder that is no repository."""

import pytest

from tests.support import conformance, vendors


@pytest.fixture(params=vendors.NAMES)
def subject(request, sage, model):
    vendor = vendors.connect(request.param, sage, model)
    claims = conformance.table()[request.param]
    return conformance.Subject(sage, model, vendor, claims, "--workdir", sage.cwd)


@pytest.mark.parametrize("scenario", conformance.SCENARIOS)
def test_it(subject, scenario):
    scenario(subject)


def test_the_table_claims_nothing_untested():
    assert sorted(conformance.table()) == vendors.NAMES
