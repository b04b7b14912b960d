"""ssh_relay.py FOLDER SSH-ARGUMENT...: stands in for ssh, and joins Nix to root's connection."""

import os
import socket
import sys
import threading


def send_input(relay: socket.socket) -> None:
    while chunk := os.read(0, 65536):
        relay.sendall(chunk)
    relay.shutdown(socket.SHUT_WR)


if __name__ == "__main__":
    folder, *arguments = sys.argv[1:]
    if "-O" in arguments:  # Nix asks whether a master connection is running.
        sys.exit(255)
    if "-oLocalCommand=echo started" in arguments:
        os.write(1, b"started\n")
    with socket.socket(socket.AF_UNIX) as relay:
        relay.connect(f"{folder}/{next(a for a in arguments if a.startswith('builder-'))}")
        threading.Thread(target=send_input, args=[relay], daemon=True).start()
        while chunk := relay.recv(65536):
            sys.stdout.buffer.write(chunk)
            sys.stdout.buffer.flush()
