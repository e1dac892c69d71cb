"""Send a context to a model, and print its reply as events while it comes."""

import os
import sys
from argparse import ArgumentParser, Namespace

import anyio

from sage_cli.filters import dispatch
from sage_cli.filters.shell import Parser, well_behaved, write_json
from sage_core import events
from sage_core.errors import SageError, UsageError
from sage_core.events import Json
from sage_core.model.base import Model
from sage_core.model.local import Local
from sage_core.model.loop import parse_context
from sage_core.model.ollama import PORT, Ollama
from sage_core.model.openai import OpenAI
from sage_core.permissions import Rights
from sage_core.text import decode

MODELS: dict[str, type[Model]] = {kind.RUNTIME: kind for kind in (Ollama, OpenAI, Local)}
LLAYER_MODEL = "llama3.2:1b"


def add_model_flags(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--runtime", choices=MODELS, default="ollama", help="where the model is (default: ollama)")
    add("--model", help=f"its name (default: $LLAYER_MODEL; on Ollama, else {LLAYER_MODEL})")
    add("--host", help="the server's host or URL (default: $OLLAMA_HOST or $OPENAI_BASE_URL)")
    add("--port", type=int, help=f"the server's port (Ollama's is {PORT})")
    add("--context-tokens", type=int, metavar="N", help="the length of the model's context")


def model_from(flags: Namespace) -> Model:
    if "" in (flags.model, flags.host):
        raise UsageError(f"Missing value for {'--model' if flags.model == '' else '--host'}")
    options: Json = {} if flags.context_tokens is None else {"context_tokens": flags.context_tokens}
    if flags.host or flags.port:
        url = (flags.host or "localhost") + (f":{flags.port}" if flags.port else "")
        bare = flags.runtime == "openai" and "://" not in url
        options["url"] = f"http://{url}/v1" if bare else url
    usual = LLAYER_MODEL if flags.runtime == "ollama" else None
    name = flags.model or os.environ.get("LLAYER_MODEL") or usual
    return MODELS[flags.runtime](name, options, os.environ)


@well_behaved()
def main() -> None:
    parser = Parser("ll-eval", __doc__)
    add_model_flags(parser)
    parser.add_argument("--tools", action="store_true", help="offer the tools of ll-dispatch")
    parser.add_argument("--dry-run", action="store_true", help="print the request, and stop")
    parser.add_argument("--health-check", action="store_true", help="exit 0 if the server is up")
    flags = parser.parse_args()
    model = model_from(flags)
    if flags.health_check:
        anyio.run(_check, model)
    elif (text := decode(sys.stdin.buffer.read())).strip():
        messages = parse_context(text)
        tools = dispatch.toolbox(Rights("full")).specs if flags.tools else []
        if flags.dry_run:
            write_json(model.request(messages, tools))
        else:
            anyio.run(_reply, model, messages, tools)


async def _check(model: Model) -> None:
    async with model.opened():
        await model.check()


async def _reply(model: Model, messages: list[Json], tools: list[Json]) -> None:
    try:
        async with model.opened():
            await model.reply(messages, tools, write_json)
    except SageError as error:
        write_json(events.error(str(error)))
        sys.exit(1)
