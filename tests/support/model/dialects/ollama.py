"""Ollama's own chat API, which streams an object a line."""

import json

PATH = r"/api/chat$"
STREAM = "application/x-ndjson"
ROUTES = {"/api/tags": {"models": [{"name": "scripted"}]}}


def messages(body):
    return [(message["role"], message.get("content")) for message in body["messages"]]


def error(reply):
    return {"error": reply.text}


def respond(request, reply):
    def line(message, **rest):
        message = {"role": "assistant", "content": ""} | message
        chunk = {"model": request.body["model"], "message": message, "done": False} | rest
        return json.dumps(chunk, ensure_ascii=False) + "\n"

    if reply.thinking:
        yield line({"thinking": reply.thinking})
    for piece in reply.pieces:
        yield line({"content": piece})
    reply.pause()
    for index, call in enumerate(reply.calls):
        function = {"index": index, "name": call.name, "arguments": call.arguments}
        yield line({"tool_calls": [{"id": call.id, "function": function}]})
    counts = {"prompt_eval_count": reply.input_tokens, "eval_count": reply.output_tokens}
    yield line({}, done=True, done_reason="stop", **counts)
