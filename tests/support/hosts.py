"""Test hosts: network namespaces on one switch, with no route to anything else."""

import contextlib
import ctypes
import os
import subprocess

_CLONE_NEWNET = 0x40000000
_OWN = "/proc/thread-self/ns/net"
_libc = ctypes.CDLL(None, use_errno=True)


def _checked(result):
    if result:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


@contextlib.contextmanager
def _returning():
    with open(_OWN) as before:
        try:
            yield
        finally:
            _checked(_libc.setns(before.fileno(), _CLONE_NEWNET))


class Host:
    def __init__(self, address=None):
        self.address = address
        with _returning():
            _checked(_libc.unshare(_CLONE_NEWNET))
            self._namespace = os.open(_OWN, os.O_RDONLY)
        self.path = f"/proc/{os.getpid()}/fd/{self._namespace}"
        self.ip("link set lo up")

    @contextlib.contextmanager
    def entered(self):
        """Sockets, threads and processes that are made meanwhile stay on this host."""
        with _returning():
            _checked(_libc.setns(self._namespace, _CLONE_NEWNET))
            yield

    def ip(self, *commands):
        with self.entered():
            subprocess.run(["ip", "-batch", "-"], input="\n".join(commands), text=True, check=True)

    def close(self):
        os.close(self._namespace)


class Network:
    def __init__(self):
        self._switch = Host()
        self._switch.ip("link add switch up type bridge")
        self._ports = {}

    def add_host(self):
        number = len(self._ports) + 1
        host = Host(f"192.0.2.{number}")
        port = self._ports[host] = f"port{number}"
        self._switch.ip(
            f"link add {port} type veth peer name eth0 netns {host.path}",
            f"link set {port} master switch up",
        )
        host.ip(f"address add {host.address}/24 dev eth0", "link set eth0 up")
        return host

    @contextlib.contextmanager
    def partition(self, host):
        """Its cable stays up, and its packets vanish: neither end is told."""
        self._switch.ip(f"link set {self._ports[host]} nomaster")
        yield
        self._switch.ip(f"link set {self._ports[host]} master switch")

    def close(self):
        for host in (self._switch, *self._ports):
            host.close()
