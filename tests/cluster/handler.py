"""The least that makes a model agent of a bash handler: it runs what a reply has in fences."""

import json
import subprocess
import sys
from urllib.error import HTTPError
from urllib.request import urlopen


def main(url):
    history = subprocess.check_output("sage peek $SAGE_AGENT_NAME --json", shell=True, text=True)
    messages = [{"role": "user", "content": history + sys.stdin.read()}]
    body = json.dumps({"messages": messages, "stream": True}).encode()
    said = ""
    try:
        for line in urlopen(f"{url}/v1/chat/completions", body):
            if line.startswith(b"data: {"):
                for choice in json.loads(line[6:])["choices"]:
                    said += (piece := choice["delta"].get("content", ""))
                    print(piece, end="", flush=True)
    except HTTPError as error:
        sys.exit(error.read().decode())
    for command in said.split("```")[1::2]:
        subprocess.run(["bash", "-c", command], check=True)


if __name__ == "__main__":
    main(sys.argv[1])
