"""The Gemini API's `generateContent`, streamed or whole."""

from tests.support.model.script import sse

PATH = r"/models/[^/]+:(streamG|g)enerateContent$"
STATUSES = {400: "INVALID_ARGUMENT", 401: "UNAUTHENTICATED", 429: "RESOURCE_EXHAUSTED"}


def messages(body):
    roles = {"model": "assistant", "user": "user"}
    return [(roles[content["role"]], content["parts"]) for content in body["contents"]]


def error(reply):
    status = STATUSES.get(reply.status, "UNAVAILABLE")
    return {"error": {"code": reply.status, "message": reply.text, "status": status}}


def respond(request, reply):
    thoughts = [{"text": reply.thinking, "thought": True}] if reply.thinking else []
    words = thoughts + [{"text": piece} for piece in reply.pieces]
    calls = [
        {"functionCall": {"id": c.id, "name": c.name, "args": c.arguments}} for c in reply.calls
    ]
    usage = {
        "promptTokenCount": reply.input_tokens,
        "candidatesTokenCount": reply.output_tokens,
        "totalTokenCount": reply.input_tokens + reply.output_tokens,
    }

    def answer(parts, **ending):
        return {"candidates": [{"content": {"role": "model", "parts": parts}, **ending}]}

    def last(parts):
        return answer(parts or [{"text": ""}], finishReason="STOP") | {"usageMetadata": usage}

    def stream():
        for part in words:
            yield sse(answer([part]))
        reply.pause()
        yield sse(last(calls))

    return stream() if ":stream" in request.path else last(words + calls)
