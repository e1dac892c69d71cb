"""Every field that the release gave out keeps its name and its JSON type. More may be added."""

import pytest

from tests.promises.fields import Fields, broken, promised
from tests.promises.tours import TOURS


@pytest.mark.parametrize("door", TOURS)
def test_the_released_fields_are_all_there(sage, model, door):
    tour, sections = TOURS[door]
    tour(sage, model, present := Fields())
    assert list(broken(promised(*sections), present)) == []


def test_a_lost_field_and_a_changed_type_are_noticed():
    before, after = Fields(), Fields()
    before.add("verb x", {"kept": 1, "lost": 1, "rows": [{"id": "a"}], "unset": None})
    after.add("verb x", {"kept": 0.5, "new": 1, "rows": [{"id": "a"}, {"id": None}], "unset": 1})
    assert list(broken(before, after)) == [
        "verb x .lost is gone",
        "verb x .rows[].id was string, and is null | string",
    ]
