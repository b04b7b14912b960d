"""The one filter for every outbound fetch that a stranger or a model can aim."""

import asyncio
import socket
from collections.abc import Iterable
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

_GLOBAL_UNICAST = ip_network("2000::/3")
_NAT64 = ip_network("64:ff9b::/96")
# Older Pythons call parts of these global. The last is a cloud's host agent.
_SPECIAL = [ip_network(n) for n in ("192.0.0.0/24", "192.88.99.0/24", "2001::/23", "168.63.129.16")]


class AddressRefused(Exception):
    """The message is safe to show: it says nothing of what the name resolved to."""


def is_public(address: IPv4Address | IPv6Address) -> bool:
    if isinstance(address, IPv6Address):
        translated = IPv4Address(address.packed[-4:]) if address in _NAT64 else None
        if carried := address.ipv4_mapped or address.sixtofour or translated:
            return is_public(carried)
        if address not in _GLOBAL_UNICAST:
            return False
    special = address.is_multicast or any(address in network for network in _SPECIAL)
    return address.is_global and not special


class AddressFilter:
    def __init__(self, exceptions: Iterable[str]) -> None:
        self._exceptions = {exception.lower() for exception in exceptions}

    def is_exception(self, host: str, port: int) -> bool:
        host = host.lower().strip("[]")
        return (f"[{host}]:{port}" if ":" in host else f"{host}:{port}") in self._exceptions

    async def resolve(self, host: str, port: int) -> list[str]:
        """The addresses that may be used. Connect to these, never to the name.

        The resolver reads every spelling of an address, so the check comes after it.
        """
        addresses = await _lookup(host, port)
        allowed = self.is_exception(host, port) or all(is_public(ip_address(a)) for a in addresses)
        if not (addresses and allowed):
            # One wording for both, or the reply would tell which internal names exist.
            raise AddressRefused(f"{host[:100]} does not resolve to a public address")
        return addresses


async def resolve(host: str, port: int) -> list[str]:
    """Unfiltered, for a server that the operator named."""
    if addresses := await _lookup(host, port):
        return addresses
    raise AddressRefused("the server's name does not resolve")


async def _lookup(host: str, port: int) -> list[str]:
    try:
        # ASCII only: Python would look `faß.de` up as `fass.de`, which is another name.
        found = await asyncio.get_running_loop().getaddrinfo(
            host.strip("[]").encode("ascii").decode(), port, type=socket.SOCK_STREAM
        )
    except (OSError, ValueError, OverflowError):
        return []
    return list(dict.fromkeys(str(entry[4][0]) for entry in found))
