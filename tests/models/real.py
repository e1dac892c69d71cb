"""Real model servers on loopback, and the small real model that they run."""

import json
import os
import shutil
import socket
import subprocess
import sys
import urllib.request
import zlib
from contextlib import contextmanager, suppress
from pathlib import Path

from tests.support import tools
from tests.support.sage import until

SMALL = "HuggingFaceTB/SmolLM2-360M-Instruct"
"""The smallest of its family that can call a tool."""
TEMPLATES = Path(__file__).parent / "templates"

_NETWORK = ("HF_HUB_", "HF_ENDPOINT", "SSL_", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY")


def hub_env():
    """What a download needs of the machine's environment, and a cache that outlasts the run."""
    machine = tools.MACHINE_ENV
    network = {name: value for name, value in machine.items() if name.upper().startswith(_NETWORK)}
    return network | {"HF_HOME": str(tools.TOOLS / "hf")}


def weights():
    files = "allow_patterns=['*.json', '*.txt', 'model.safetensors'], ignore_patterns='*/*'"
    download = f"import huggingface_hub as hub; print(hub.snapshot_download({SMALL!r}, {files}))"
    return Path(tools.run(sys.executable, "-c", download, env=hub_env()).strip())


@contextmanager
def serving(argv, env, home, ready):
    """Run a server on a free port, which stands for `{port}` in its arguments and variables."""
    holder = socket.socket()  # it keeps the port from other tests, and shares it with the server
    for sharing in (socket.SO_REUSEADDR, socket.SO_REUSEPORT):
        holder.setsockopt(socket.SOL_SOCKET, sharing, 1)
    holder.bind(("127.0.0.1", 0))
    port = str(holder.getsockname()[1])
    url = f"http://127.0.0.1:{port}"
    argv = [str(each).replace("{port}", port) for each in argv]
    env = {name: str(value).replace("{port}", port) for name, value in env.items()}

    def is_up():
        assert server.poll() is None, log.read_text()[-3000:]
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with suppress(OSError), direct.open(url + ready):
            return True

    log = home / "server.log"
    with log.open("w") as output:
        env |= {"HOME": str(home), "PATH": os.defpath}
        server = subprocess.Popen(argv, env=env, cwd=home, stdout=output, stderr=output)
    try:
        until(is_up)
        yield url
    finally:
        server.terminate()
        server.wait()
        holder.close()


def ollama_program():
    return tools.conda("ollama=0.24.0=cpu*") / "ollama"


def ollama(models, home):
    env = {"OLLAMA_HOST": "127.0.0.1:{port}", "OLLAMA_MODELS": models, "OLLAMA_NO_CLOUD": "1"}
    return serving([ollama_program(), "serve"], env, home, "/")


def ollama_models():
    """A store with the model `small`, imported from safetensors."""
    recipe = (TEMPLATES / "Modelfile").read_text()

    def install(folder):
        shutil.copytree(weights(), folder / "source")  # Ollama follows no symbolic link
        (folder / "Modelfile").write_text(recipe)
        with ollama(folder / "models", folder) as url:
            env = {"OLLAMA_HOST": url, "HOME": str(folder)}
            tools.run(ollama_program(), "create", "small", "-q", "q8_0", cwd=folder, env=env)
        shutil.rmtree(folder / "source")

    return tools.installed(f"ollama-{SMALL}-{zlib.crc32(recipe.encode())}", install) / "models"


def llama_cpp(home):
    """llama.cpp's server, on the GGUF file that Ollama made."""
    [manifest] = ollama_models().glob("manifests/*/*/small/latest")
    layers = json.loads(manifest.read_text())["layers"]
    digest = next(each["digest"] for each in layers if each["mediaType"].endswith(".model"))
    argv = [
        tools.conda("llama.cpp=9222=cpu*") / "llama-server",
        *("--model", ollama_models() / "blobs" / digest.replace(":", "-"), "--alias", "small"),
        *("--host", "127.0.0.1", "--port", "{port}", "--offline", "--no-webui"),
        *("--ctx-size", "2048", "--parallel", "1", "--threads", "1", "--temp", "0"),
        *("--chat-template-file", TEMPLATES / "llama.jinja"),
    ]
    return serving(argv, {}, home, "/health")
