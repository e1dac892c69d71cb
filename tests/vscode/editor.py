"""Real VS Code: code-server on loopback, shown in a headless Chromium."""

import json
import os
import re
import secrets
import shutil
import subprocess
from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

from tests.support import tools
from tests.support.sage import until

PATIENCE = 90_000  # milliseconds for any one step, on a busy machine
SETTINGS = {
    "chat.disableAIFeatures": True,
    "editor.minimap.enabled": False,
    "extensions.autoCheckUpdates": False,
    "extensions.ignoreRecommendations": True,
    "git.enabled": False,
    "json.schemaDownload.enable": False,
    "remote.autoForwardPorts": False,
    "security.workspace.trust.enabled": False,
    "telemetry.telemetryLevel": "off",
    "workbench.enableExperiments": False,
    "workbench.reduceMotion": "on",
    "workbench.secondarySideBar.defaultVisibility": "hidden",
    "workbench.startupEditor": "none",
}
OFFLINE = [
    "--disable-gpu",
    "--disable-quic",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


def code_server():
    """The command, without conda's wrapper, which splits arguments at spaces."""
    programs = tools.conda("code-server=4.114.0")
    return [programs / "node", programs.parent / "share/code-server/out/node/entry.js"]


def chromium():
    def install(folder):
        env = tools.MACHINE_ENV | {"DEBIAN_FRONTEND": "noninteractive"}
        apt = [tools.system("apt-get"), "-q", "-y", "-o", "DPkg::Lock::Timeout=300"]
        tools.run(*apt, "update", env=env)
        tools.run(*apt, "install", "--no-install-recommends", "chromium", env=env)
        folder.mkdir()

    absent = not shutil.which("chromium", path=tools.MACHINE_ENV["PATH"])
    if absent and tools.MACHINE_ENV.get("CI") and os.geteuid() == 0:
        tools.installed("chromium", install)
    return tools.system("chromium")


class Editor:
    """One window, and the things that a person does in it."""

    def __init__(self, context, url):
        self._context, self._url = context, url
        self.page = None

    def open(self):
        self.page = self._context.new_page()
        self.page.goto(self._url)
        expect(self.page.locator(".activitybar").get_by_role("tab", name="Sage")).to_be_visible()

    def quit(self):
        self.page.close(run_before_unload=True)

    def command(self, title):
        self.page.locator(".statusbar").click(position={"x": 600, "y": 10})  # out of any webview
        self.page.keyboard.press("F1")
        self.page.locator(".quick-input-box input").fill(f">{title}")
        self.pick(title)

    def pick(self, label):
        name = self.page.locator(".label-name", has_text=re.compile(rf"^\s*{re.escape(label)}"))
        self.page.locator(".quick-input-list .monaco-list-row", has=name).first.click()

    def answer(self, question, text):
        expect(self.picker).to_contain_text(question)
        box = self.page.locator(".quick-input-box input")
        box.fill(text)
        box.press("Enter")

    def choose(self, item):
        """From the context menu that is open."""
        self.page.get_by_role("menuitem", name=item).hover()
        self.page.keyboard.press("Enter")

    def say(self, text, steering=False):
        box = self.panel.get_by_placeholder("Steer" if steering else "a task")
        box.fill(text)
        self.panel.get_by_label("Message").press("Enter")

    def row(self, agent):
        """An agent in the tree."""
        return self.page.get_by_role("treeitem", name=re.compile(rf"^{agent},"))

    def act(self, agent, action):
        """Press one of the buttons on an agent's row."""
        self.row(agent).hover()
        self.row(agent).get_by_role("button", name=action).click()

    def notice(self, text):
        return self.page.locator(".notification-toast", has_text=text)

    @property
    def picker(self):
        return self.page.locator(".quick-input-widget")

    @property
    def dialog(self):
        return self.page.locator(".monaco-dialog-box")

    @property
    def status(self):
        return self.page.locator(".statusbar-item[id$='sage.status']")

    @property
    def panel(self):
        """The inside of the agent's panel that is in front."""
        return self.page.frame_locator("iframe.webview:visible").frame_locator("#active-frame")


@contextmanager
def launch(sage, server, browser, vsix, settings=None, **window):
    """An editor on the scratch project, with the packaged extension installed."""
    data, log = sage.root / "editor", sage.root / "editor.log"
    (data / "User").mkdir(parents=True)
    (data / "User/settings.json").write_text(json.dumps(SETTINGS | (settings or {})))
    password = secrets.token_hex()
    env = sage.env | {"EXTENSIONS_GALLERY": "{}", "PASSWORD": password}
    env["VSCODE_CLI"] = "1"  # or it takes the machine's PATH from a login shell
    argv = [*server, "--user-data-dir", data, "--extensions-dir", data / "extensions"]
    argv += ["--disable-telemetry", "--disable-update-check", "--disable-proxy"]
    tools.run(*argv, "--install-extension", vsix, env=env)
    with log.open("w") as out:
        pipes = {"stdin": subprocess.DEVNULL, "stdout": out, "stderr": out}
        process = subprocess.Popen([*argv, "--bind-addr", "127.0.0.1:0"], env=env, **pipes)
    try:
        url = until(lambda: re.search(r"listening on (http://\S+/)", log.read_text()))[1]
        expect.set_options(timeout=PATIENCE)
        with sync_playwright() as playwright:
            chrome = playwright.chromium.launch(executable_path=browser, args=OFFLINE, env=sage.env)
            context = chrome.new_context(**{"viewport": {"width": 1400, "height": 860}} | window)
            context.set_default_timeout(PATIENCE)
            context.request.post(f"{url}login", form={"password": password})
            editor = Editor(context, f"{url}?folder={sage.cwd}")
            editor.open()
            try:
                yield editor
            finally:
                editor.page.screenshot(path=sage.root / "last.png")
                chrome.close()
    finally:
        process.terminate()
        process.wait()
