"""bridge.py SOCKET: an MCP server on standard input and output that only relays to SOCKET."""

import os
import select
import socket
import sys

if __name__ == "__main__":
    with socket.socket(socket.AF_UNIX) as dispatcher:
        dispatcher.connect(sys.argv[1])
        sinks = {0: dispatcher.makefile("wb"), dispatcher.fileno(): sys.stdout.buffer}
        while chunk := os.read(source := select.select(sinks, [], [])[0][0], 65536):
            sinks[source].write(chunk)
            sinks[source].flush()
