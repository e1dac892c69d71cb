"""A model server on loopback that gives scripted replies, in the wire format of any vendor.

    model.script(Reply("Let me look.", Call("read", {"path": "a"})), "It is empty.")
    ...  # point a client at model.url
    assert "a steer" in model.requests[-1].text

A wire format is one file in `dialects/`, which holds:

    PATH                    a regular expression that the paths of its requests match
    messages(body)          the conversation, as (role, content) pairs; the model is "assistant"
    respond(request, reply) a dict to send as JSON, or an iterator of strings to stream,
                            which calls `reply.pause()` between the text and the tool calls
    error(reply)            the JSON body for a `reply.status` other than 200
    STREAM                  the stream's content type, if it is not server-sent events
    ROUTES                  optional: `{path: JSON, or a function of the body}` for other calls
"""

from tests.support.model.script import Call, Reply, Request, sse, strings
from tests.support.model.server import Model

__all__ = ["Call", "Model", "Reply", "Request", "sse", "strings"]
