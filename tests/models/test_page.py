"""The examples in docs/models.md, with scripted replies."""

import re
import subprocess
from pathlib import Path

from tests.support.model import Call

PAGE = (Path(__file__).parents[2] / "docs" / "models.md").read_text()


def example(word):
    [block] = (each for each in re.findall(r"(?s)```\w+\n(.*?)```", PAGE) if word in each)
    return block


def shell(sage, command):
    options = {"cwd": sage.cwd, "env": sage.env, "stdin": subprocess.DEVNULL}
    return subprocess.run(["bash", "-c", command], capture_output=True, text=True, **options)


def test_the_tool(served, model, script):
    script(example("count_words"))
    (served.cwd / "a b").write_text("one two three")
    model.script(Call("count_words", {"path": "a b"}), "Three.")
    served("run", "-r", "ollama", "--allow", "count_words", "count")
    assert model.requests[1].news.strip() == "3"


def test_the_filter(served, model):
    (served.cwd / "contacts.txt").write_text("Ann ann.lee@example.com\n")
    model.script(Call("print_file", {"path": "contacts.txt"}), "One contact.")
    assert "One contact." in shell(served, example("--filter")).stdout
    assert model.requests[1].news == "Contents of contacts.txt:\nAnn EMAIL\n"


def test_the_pipeline(served, model):
    (served.cwd / "a.txt").touch()
    model.script(Call("list_directory", {"path": "."}))
    assert "a.txt" in shell(served, example("ll-dispatch")).stdout
