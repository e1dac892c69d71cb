"""As much of GitHub's API as `gh pr list` and `gh pr create` use, on loopback."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

PROJECT = "http://github.localhost/me/project"


def _answer(query, variables, pulls):
    if "createPullRequest" in query:
        pulls.append(variables["input"] | {"url": f"{PROJECT}/pull/{len(pulls) + 1}"})
        return {"createPullRequest": {"pullRequest": {"id": "P", "url": pulls[-1]["url"]}}}
    if "pullRequests(" in query:
        head = variables.get("headBranch") or variables.get("headRefName")
        nodes = [{"url": each["url"]} for each in pulls if each["headRefName"] == head]
        return {"repository": {"pullRequests": {"nodes": nodes}}}
    project = {"id": "R", "name": "project", "owner": {"login": "me"}, "viewerPermission": "WRITE"}
    return {"repository": project | {"defaultBranchRef": {"name": "main"}}}


@contextmanager
def github():
    """The environment that sends all that `gh` asks here, and the requests that it has opened."""
    pulls = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            data = _answer(asked["query"], asked.get("variables") or {}, pulls)
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps({"data": data}).encode())

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        proxy = f"http://127.0.0.1:{server.server_port}"
        env = {"GH_HOST": "github.localhost", "HTTP_PROXY": proxy, "HTTPS_PROXY": proxy}
        env |= dict.fromkeys(("GH_TOKEN", "GH_ENTERPRISE_TOKEN"), "dummy")
        env |= {"GH_NO_UPDATE_NOTIFIER": "1", "GH_TELEMETRY": "false", "DO_NOT_TRACK": "1"}
        try:
            yield env, pulls
        finally:
            server.shutdown()
