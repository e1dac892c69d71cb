import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from tests.git.checkout import Checkout
from tests.support import tools


@pytest.fixture
def repo(sage):
    """A project, for a sage that has what the sandbox needs."""
    equip(sage)
    return Checkout.new(sage.cwd)


def equip(sage):
    if sys.platform == "linux":
        sage.link(tools.conda("bubblewrap=0.11.1") / "bwrap")
    Path(sage.env["HOME"], ".gitconfig").write_text("[user]\nname = A\nemail = a@example.com\n")


class Site(ThreadingHTTPServer):
    """A web server that stands for another host. Only 127.0.0.1 counts as the sandbox's own."""

    def __init__(self, address):
        class Page(BaseHTTPRequestHandler):
            def do_GET(page):
                self.visits.append(page.path)
                page.send_response(200)
                page.end_headers()
                page.wfile.write(b"a page")

            def do_CONNECT(page):
                """As a proxy, it leads to itself."""
                self.visits.append(page.path)
                page.send_response(200)
                page.end_headers()
                page.close_connection = False

            def log_message(page, *_):
                pass

        super().__init__((address, 0), Page)
        self.visits = []
        self.host = f"{address}:{self.server_port}"
        self.url = f"http://{self.host}/"


@pytest.fixture
def site():
    started = []

    def start(address="127.0.0.2"):
        started.append(server := Site(address))
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        return server

    yield start
    for server in started:
        server.shutdown()
        server.server_close()
