"""OpenAI's chat completions, which most compatible servers speak."""

from tests.support.model.script import fresh_id, sse

PATH = r"/chat/completions$"
ROUTES = {"/v1/models": {"object": "list", "data": [{"id": "scripted", "object": "model"}]}}
CODES = {401: "invalid_api_key", 429: "rate_limit_exceeded"}


def messages(body):
    return [(message["role"], message.get("content")) for message in body["messages"]]


def error(reply):
    kind = "invalid_request_error" if reply.status < 500 else "server_error"
    if "x-codex-primary-used-percent" in reply.headers:
        kind = "usage_limit_reached"
    return {"error": {"message": reply.text, "type": kind, "code": CODES.get(reply.status)}}


def respond(request, reply):
    head = {"id": fresh_id("chatcmpl"), "created": 0, "model": request.body.get("model")}
    ending = "tool_calls" if reply.calls else "stop"
    calls = [
        {"id": c.id, "type": "function", "function": {"name": c.name, "arguments": c.encoded}}
        for c in reply.calls
    ]
    usage = {
        "prompt_tokens": reply.input_tokens,
        "completion_tokens": reply.output_tokens,
        "total_tokens": reply.input_tokens + reply.output_tokens,
    }

    def chunk(delta, finish_reason=None):
        choice = {"index": 0, "delta": delta, "finish_reason": finish_reason}
        return sse({**head, "object": "chat.completion.chunk", "choices": [choice]})

    def stream():
        yield chunk({"role": "assistant", "content": ""})
        if reply.thinking:
            yield chunk({"reasoning_content": reply.thinking})
        for piece in reply.pieces:
            yield chunk({"content": piece})
        reply.pause()
        for index, call in enumerate(calls):
            name, arguments = call["function"].values()
            opening = {"index": index, "function": {"name": name, "arguments": arguments[:1]}}
            yield chunk({"tool_calls": [call | opening]})
            yield chunk(
                {"tool_calls": [{"index": index, "function": {"arguments": arguments[1:]}}]}
            )
        yield chunk({}, ending)
        yield sse({**head, "object": "chat.completion.chunk", "choices": [], "usage": usage})
        yield "data: [DONE]\n\n"

    if request.body.get("stream"):
        return stream()
    extras = {"reasoning_content": reply.thinking, "tool_calls": calls}
    message = {"role": "assistant", "content": reply.text} | {k: v for k, v in extras.items() if v}
    choice = {"index": 0, "message": message, "finish_reason": ending}
    return {**head, "object": "chat.completion", "choices": [choice], "usage": usage}
