"""entry.py DESCRIPTOR FOLDER COMMAND...: hands out the jail's /tmp, and waits until it is filled.

Then it runs the command in FOLDER.
"""

import os
import socket
import sys

if __name__ == "__main__":
    with socket.socket(fileno=int(sys.argv[1])) as handover:
        socket.send_fds(handover, [b"."], [os.open("/tmp", os.O_RDONLY)])
        if not handover.recv(1):
            sys.exit(1)
    os.chdir(sys.argv[2])
    os.execv(sys.argv[3], sys.argv[3:])
