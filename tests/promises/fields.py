"""The name and JSON type of every field that a door gives out, as `fields.txt` lists them.

    python -m tests.promises.fields > tests/promises/fields.txt

makes that list by taking the release itself on the tours.
"""

from collections import defaultdict
from pathlib import Path

from tests.promises.tours import TOURS
from tests.support import release
from tests.support.model import Model
from tests.support.sage import scratch

_TYPES = {
    dict: "object",
    list: "array",
    str: "string",
    int: "number",
    float: "number",
    bool: "boolean",
    type(None): "null",
}


class Fields(defaultdict):
    """The types that were seen at each path, such as `verb status .agents[].name`."""

    def __init__(self):
        super().__init__(set)

    def add(self, subject, value, path=""):
        if path:
            self[f"{subject} {path}"].add(_TYPES[type(value)])
        if isinstance(value, list):
            for item in value:
                self.add(subject, item, f"{path}[]")
        elif isinstance(value, dict) and not path.endswith("[].payload"):  # see "event TYPE"
            for key, item in value.items():
                self.add(subject, item, f"{path}.{key}")
        return value

    def add_schema(self, subject, schema):
        for key, field in schema["properties"].items():
            self[f"{subject} .{key}"].add(field["type"])


def promised(*sections):
    """The released fields whose subject starts with one of these words."""
    lines = Path(__file__).with_name("fields.txt").read_text().splitlines()
    pairs = (line.split(": ") for line in lines if line.split()[0] in sections)
    return {path: set(types.split(" | ")) for path, types in pairs}


def broken(promised, present):
    """Each promised field that is gone or has another type. New fields break nothing."""
    for path, types in promised.items():
        if path not in present:
            yield f"{path} is gone"
        elif types != {"null"} and present[path] not in (types, types - {"null"}):
            yield f"{path} was {_written(types)}, and is {_written(present[path])}"


def _written(types):
    return " | ".join(sorted(types))


if __name__ == "__main__":
    released = Fields()
    for tour, _ in TOURS.values():
        with scratch(release.programs()) as sage, Model() as model:
            tour(sage, model, released)
    print(*(f"{path}: {_written(released[path])}" for path in sorted(released)), sep="\n")
