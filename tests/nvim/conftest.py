from contextlib import suppress

import pynvim
import pytest

from tests.support import actor, tools
from tests.support.sage import until

OLDEST, NEWEST = "nvim=0.11.7", "nvim=0.12.2"


class Neovim:
    """A real Neovim with a screen, driven by keys."""

    def __init__(self, sage, program, *arguments):
        variables = (f"{name}={value}" for name, value in sage.env.items())
        inside = ["/bin/sh", "-c", 'cd "$0" && exec "$@"', str(sage.cwd)]
        argv = ["env", "-i", *variables, *inside, str(program), "--embed", "-n", *arguments]
        self.api = pynvim.attach("child", argv=argv)
        self.api.ui_attach(120, 40, ext_linegrid=True)

    def type(self, keys):
        self.api.input(keys)

    def command(self, line):
        self.type(f":{line}<CR>")

    def lua(self, expression):
        until(lambda: not self.is_asking())
        return self.api.exec_lua(f"return {expression}")

    def is_asking(self):
        """Whether Neovim would take the next key to dismiss a message."""
        return self.api.api.get_mode()["blocking"]

    def screen(self):
        row = "table.concat(vim.tbl_map(function(c) return vim.fn.screenstring(r, c) end, columns))"
        rows = f"vim.tbl_map(function(r) return {row} end, vim.fn.range(1, 40))"
        return "\n".join(self.lua(f"(function(columns) return {rows} end)(vim.fn.range(1, 120))"))

    def shows(self, text):
        try:
            until(lambda: text in self.screen())
        except AssertionError:
            pytest.fail(f"{text!r} never showed on:\n{self.screen()}")

    def says(self, text):
        """A message, which the next one may already have replaced on the screen."""
        until(lambda: text in self.lua("vim.fn.execute('messages')"))

    def answer(self, question, keys):
        """Answer the built-in `vim.ui.select` or `vim.ui.input`."""
        self.shows(question)
        self.type(f"{keys}<CR>")

    def press(self, after, keys):
        """Type once something is on the screen."""
        self.shows(after)
        self.type(keys)

    def colours(self, text):
        """The plugin's highlights where some text starts, in the current buffer."""
        at = f"vim.fn.searchpos([[\\V{text}]], 'cnw')"
        found = "vim.inspect_pos(0, at[1] - 1, at[2] - 1).extmarks"
        marks = self.lua(f"(function(at) return {found} end)({at})")
        return {mark["opts"]["hl_group_link"] for mark in marks}

    def text(self, name):
        return "\n".join(self.lua(f"vim.fn.getbufline('{name}', 1, '$')"))

    def quit(self):
        if api := self.__dict__.pop("api", None):
            api.input("<C-\\><C-N>")
            error = api.vvars["errmsg"]
            with suppress(EOFError):
                api.quit()
            api.close()
            assert not error


@pytest.fixture
def git(sage):
    def run(*args, cwd=sage.cwd):
        return tools.run("git", *args, cwd=cwd, env=sage.env).strip()

    for name in ("AUTHOR", "COMMITTER"):
        sage.env |= {f"GIT_{name}_NAME": "A", f"GIT_{name}_EMAIL": "a@example.com"}
    return run


@pytest.fixture
def program(request):
    return tools.conda(getattr(request, "param", NEWEST)) / "nvim"


@pytest.fixture
def launch(sage, program):
    actor.install(sage)
    started = []

    def start(*arguments, init=f"vim.opt.runtimepath:prepend('{tools.ROOT}')"):
        (config := sage.root / "init.lua").write_text(init)
        started.append(Neovim(sage, program, "-u", str(config), *arguments))
        return started[-1]

    yield start
    for each in started:
        each.quit()


@pytest.fixture
def nvim(launch):
    return launch()


def pytest_generate_tests(metafunc):
    if "every_version" in metafunc.fixturenames:
        metafunc.parametrize("program", [OLDEST, NEWEST], indirect=True)


@pytest.fixture
def every_version():
    """Run the test in the oldest Neovim that the plugin supports, too."""
