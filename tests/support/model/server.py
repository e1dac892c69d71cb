"""The scripted model: which reply a request gets, and the HTTP around it."""

import json
import re
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib import import_module
from pathlib import Path

from tests.support.model.script import Call, Reply, Request


def dialects():
    files = sorted((Path(__file__).parent / "dialects").glob("*.py"))
    return [import_module(f"{__package__}.dialects.{file.stem}") for file in files]


class Model:
    """A server that runs for the length of a `with` block.

    A reply is a `Reply`, a text, a `Call`, or a function from the `Request` to one of those.
    `when` is a text that the request must contain, or a function from the request to a bool.
    """

    def __init__(self):
        self.requests = []
        self.default = Reply("the script has no reply left", status=400)
        """The reply to a request that no script takes."""
        self._scripts = []
        self._asides = []
        self._given = []
        self._lock = threading.Lock()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self._server.model = self
        self._server.dialects = dialects()
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def script(self, *replies, when=""):
        """Give each reply once, in order. The oldest script that fits a request answers it."""
        with self._lock:
            self._scripts += [(when, reply) for reply in replies]

    def aside(self, when, reply="ok"):
        """Answer a CLI's side requests, such as for a title, unrecorded and ahead of scripts."""
        self._asides.append((when, reply))

    @property
    def unused(self):
        """The scripted replies that nothing has asked for yet."""
        return [reply for _, reply in self._scripts]

    def answer(self, request):
        with self._lock:
            reply = self._choose(request)
        if callable(reply):
            reply = reply(request)
        if not isinstance(reply, Reply):
            reply = Reply("", reply) if isinstance(reply, Call) else Reply(reply)
        self._given.append(reply)
        return reply

    def _choose(self, request):
        def fits(when):
            return when(request) if callable(when) else not when or when in request.text

        for when, reply in self._asides:
            if fits(when):
                return reply
        self.requests.append(request)
        for index, (when, _) in enumerate(self._scripts):
            if fits(when):
                return self._scripts.pop(index)[1]
        return self.default

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=[0.05], daemon=True).start()
        return self

    def __exit__(self, *_):
        for reply in self._given:
            reply.release()
        self._server.shutdown()
        self._server.server_close()


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(ConnectionError):  # a cancelled client hangs up
            super().handle()

    def log_message(self, *_):
        pass

    def do_POST(self):
        path, body = self.path.partition("?")[0], json.loads(self._body() or "{}")
        for dialect in self.server.dialects:
            if (route := getattr(dialect, "ROUTES", {}).get(path)) is not None:
                return self._send(200, route(body) if callable(route) else route)
            if self.command == "POST" and re.search(dialect.PATH, path):
                headers = {name.lower(): value for name, value in self.headers.items()}
                return self._reply(dialect, Request(path, headers, body, dialect.messages(body)))
        return self._send(404, {"error": {"message": f"nothing is served at {path}"}})

    do_GET = do_POST

    def _body(self):
        if "chunked" not in self.headers.get("Transfer-Encoding", ""):
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        body = b""
        while size := int(self.rfile.readline(), 16):
            body += self.rfile.read(size + 2)[:-2]
        self.rfile.readline()
        return body

    def _reply(self, dialect, request):
        reply = self.server.model.answer(request)
        answer = dialect.respond(request, reply) if reply.status == 200 else dialect.error(reply)
        if isinstance(answer, dict):
            reply.pause()
            return self._send(reply.status, answer, reply.headers)
        kind = getattr(dialect, "STREAM", "text/event-stream")
        self._head(200, {"Content-Type": kind, "Transfer-Encoding": "chunked", **reply.headers})
        for data in map(str.encode, answer):
            self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))
            if reply.broken and reply.pieces[-1].encode() in data:
                break
        return self.wfile.write(b"0\r\n\r\n")

    def _send(self, status, value, headers=None):
        data = json.dumps(value).encode()
        about = {"Content-Type": "application/json", "Content-Length": len(data)}
        self._head(status, about | (headers or {}))
        self.wfile.write(data)

    def _head(self, status, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, str(value))
        self.end_headers()
