"""The first program inside the sandbox: `enter.py LINK PORTS PROGRAM [ARGUMENT...]`.

It listens on the sandbox's loopback, hands the listeners out over LINK, and becomes PROGRAM. The
first listener is for the proxy, and one follows for each of PORTS. The program's environment
comes under a prefix, so that none of it, such as LD_PRELOAD, can act outside the sandbox.

It runs before every command, so it imports only what Python has built in.
"""

import os
import sys

PREFIX = "SAGE_INSIDE_"


def main(link: str, ports: str, *argv: str) -> None:
    env = {k.removeprefix(PREFIX): v for k, v in os.environ.items() if k.startswith(PREFIX)}
    if link:
        proxy = f"http://127.0.0.1:{hand_out(int(link), [0, *map(int, ports.split())])}"
        settings = {"HTTP_PROXY": proxy, "HTTPS_PROXY": proxy, "ALL_PROXY": proxy}
        settings["NO_PROXY"] = "localhost,127.0.0.1,::1"
        env |= settings | {name.lower(): value for name, value in settings.items()}
        env["NODE_USE_ENV_PROXY"] = "1"
    signals = __import__("_signal")  # `signal` itself takes 10 ms to import
    for number in (signals.SIGPIPE, signals.SIGXFSZ):  # Python ignores these
        signals.signal(number, signals.SIG_DFL)
    try:
        os.execvpe(argv[0], argv, env)
    except OSError as error:
        print(f"cannot run {argv[0]} in the sandbox: {error.strerror}", file=sys.stderr)
        sys.exit(127)


def hand_out(link: int, ports: list[int]) -> int:
    """Listen on these ports, send the listeners, and return the port of the first."""
    import _socket

    listeners = [_socket.socket() for _ in ports]
    for listener, port in zip(listeners, ports, strict=True):
        listener.bind(("127.0.0.1", port))
        listener.listen(128)
    descriptors = b"".join(each.fileno().to_bytes(4, sys.byteorder) for each in listeners)
    outside = _socket.socket(fileno=link)
    outside.sendmsg([b"."], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, descriptors)])
    outside.close()
    return int(listeners[0].getsockname()[1])


if __name__ == "__main__":
    main(*sys.argv[1:])
