"""proxied.py DESCRIPTOR COMMAND...: runs the command with the egress filter as its HTTP proxy."""

import os
import socket
import sys

if __name__ == "__main__":
    with (
        socket.socket(fileno=int(sys.argv[1])) as handover,
        socket.create_server(("127.0.0.1", 0)) as listener,
    ):
        socket.send_fds(handover, [b"."], [listener.fileno()])
        proxy = f"http://127.0.0.1:{listener.getsockname()[1]}"
    os.execve(sys.argv[2], sys.argv[2:], os.environ | {"http_proxy": proxy, "https_proxy": proxy})
