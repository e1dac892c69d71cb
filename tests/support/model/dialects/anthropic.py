"""Anthropic's Messages API."""

from tests.support.model.script import fresh_id, sse

PATH = r"/messages$"
ROUTES = {"/v1/messages/count_tokens": {"input_tokens": 100}}
ERRORS = {
    400: "invalid_request_error",
    401: "authentication_error",
    429: "rate_limit_error",
    529: "overloaded_error",
}


def messages(body):
    return [(message["role"], message["content"]) for message in body["messages"]]


def error(reply):
    kind = ERRORS.get(reply.status, "api_error")
    return {"type": "error", "error": {"type": kind, "message": reply.text}}


def respond(request, reply):
    message = {
        "id": fresh_id("msg"),
        "type": "message",
        "role": "assistant",
        "model": request.body["model"],
        "content": [block for block, _, _ in blocks(reply)],
        "stop_reason": "tool_use" if reply.calls else "end_turn",
        "usage": {"input_tokens": reply.input_tokens, "output_tokens": reply.output_tokens},
    }
    return stream(message, reply) if request.body.get("stream") else message


def blocks(reply):
    """Each block of content: whole, as a stream opens it, and the deltas that fill it."""
    if reply.thinking:
        block = {"type": "thinking", "thinking": reply.thinking, "signature": "signed"}
        thought = {"type": "thinking_delta", "thinking": reply.thinking}
        signature = {"type": "signature_delta", "signature": "signed"}
        yield block, block | {"thinking": "", "signature": ""}, [thought, signature]
    if reply.text:
        deltas = [{"type": "text_delta", "text": piece} for piece in reply.pieces]
        yield {"type": "text", "text": reply.text}, {"type": "text", "text": ""}, deltas
    for call in reply.calls:
        block = {"type": "tool_use", "id": call.id, "name": call.name, "input": call.arguments}
        delta = {"type": "input_json_delta", "partial_json": call.encoded}
        yield block, block | {"input": {}}, [delta]


def stream(message, reply):
    def event(kind, **fields):
        return sse({"type": kind, **fields}, kind)

    usage = message["usage"]
    opening = {"content": [], "stop_reason": None, "usage": usage | {"output_tokens": 1}}
    yield event("message_start", message=message | opening)
    for index, (block, empty, deltas) in enumerate(blocks(reply)):
        if block["type"] == "tool_use":
            reply.pause()
        yield event("content_block_start", index=index, content_block=empty)
        for delta in deltas:
            yield event("content_block_delta", index=index, delta=delta)
        yield event("content_block_stop", index=index)
    reply.pause()
    yield event("message_delta", delta={"stop_reason": message["stop_reason"]}, usage=usage)
    yield event("message_stop")
