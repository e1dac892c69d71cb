"""The sandbox's only way to the network: an HTTP proxy, and ports that lead to this machine's."""

import logging
import re
import socket
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from functools import partial
from urllib.parse import urlsplit

import anyio
from anyio.abc import ByteReceiveStream, ByteStream, SocketListener, SocketStream
from anyio.streams.buffered import BufferedByteReceiveStream

from sage_core.protocol import hosts
from sage_core.protocol.hosts import Host

logger = logging.getLogger(__name__)

Permit = Callable[[Host], Awaitable[bool]]

_HEAD_BYTES = 64 << 10
_HOP_BY_HOP = r"(?i)(proxy-[\w-]+|connection|keep-alive):"
_GONE = (OSError, anyio.BrokenResourceError, anyio.ClosedResourceError, anyio.IncompleteRead)


async def serve(link: socket.socket, ports: Sequence[int], permit: Permit) -> None:
    """Take the listeners that `enter` sends over `link`, and serve them until cancelled."""
    await anyio.wait_readable(link)
    _, descriptors, _, _ = socket.recv_fds(link, 1, len(ports) + 1)
    handlers = [partial(_proxy, permit), *(partial(_forward, port) for port in ports)]
    async with anyio.create_task_group() as group:
        for descriptor, handler in zip(descriptors, handlers, strict=False):
            group.start_soon(_listen, socket.socket(fileno=descriptor), handler)


async def _listen(bound: socket.socket, handle: Callable[[SocketStream], Awaitable[None]]) -> None:
    async def converse(client: SocketStream) -> None:
        async with client:
            with suppress(*_GONE, anyio.DelimiterNotFound):
                await handle(client)

    bound.set_inheritable(False)
    async with await SocketListener.from_socket(bound) as listener:
        await listener.serve(converse)


async def _forward(port: int, client: SocketStream) -> None:
    async with await anyio.connect_tcp("localhost", port) as server:
        await _splice(client, client, server)


async def _proxy(permit: Permit, client: SocketStream) -> None:
    received = BufferedByteReceiveStream(client)
    head = (await received.receive_until(b"\r\n\r\n", _HEAD_BYTES)).decode("latin-1")
    request = re.match(r"([A-Z]+) (\S+) HTTP/1\.[01](\r\n|$)", head)
    host = hosts.parse(request[2]) if request else None
    if not (request and host and host.port) or "*" in host.name:
        await _answer(client, "400 Bad Request", "sage's proxy cannot read this request")
        return
    if not await permit(host):
        await _answer(client, "403 Forbidden", f"sage's sandbox does not allow {host}")
        return
    try:
        server = await _connect(host.name, host.port)
    except Exception as error:  # a proxy further on has errors of its own
        logger.info(f"the sandbox cannot reach {host}: {error}")
        await _answer(client, "502 Bad Gateway", f"{host} cannot be reached")
        return
    async with server:
        if request[1] == "CONNECT":
            await client.send(b"HTTP/1.1 200 OK\r\n\r\n")
        else:
            await server.send(_for_server(head))
        await _splice(received, client, server)


def _for_server(head: str) -> bytes:
    """A plain request, for a connection that then closes: the next may be for another host."""
    first, *headers = head.split("\r\n")
    method, address, version = first.split(" ")
    path = urlsplit(address)._replace(scheme="", netloc="").geturl() or "/"
    kept = [line for line in headers if not re.match(_HOP_BY_HOP, line)]
    lines = [f"{method} {path} {version}", *kept, "Connection: close", "", ""]
    return "\r\n".join(lines).encode("latin-1")


async def _connect(name: str, port: int) -> ByteStream:
    """Directly, or through the proxy that the user's environment names."""
    from urllib.request import getproxies_environment, proxy_bypass

    proxies = getproxies_environment()
    further = proxies.get("https") or proxies.get("all") or proxies.get("http")
    if not further or Host(name, port).is_local or proxy_bypass(name):
        return await anyio.connect_tcp(name, port)
    from python_socks.async_.anyio import Proxy

    return await Proxy.from_url(further).connect(name, port)


async def _answer(client: SocketStream, status: str, text: str) -> None:
    head = f"HTTP/1.1 {status}\r\nContent-Length: {len(text) + 1}\r\nConnection: close"
    await client.send(f"{head}\r\n\r\n{text}\n".encode())


async def _splice(from_client: ByteReceiveStream, client: ByteStream, server: ByteStream) -> None:
    async def copy(source: ByteReceiveStream, sink: ByteStream) -> None:
        try:
            async for chunk in source:
                await sink.send(chunk)
            await sink.send_eof()
        except _GONE:
            group.cancel_scope.cancel()

    async with anyio.create_task_group() as group:
        group.start_soon(copy, from_client, server)
        group.start_soon(copy, server, client)
