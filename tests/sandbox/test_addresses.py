"""Nothing here connects, and only numbers and `localhost` are resolved."""

import asyncio
from ipaddress import ip_address

import pytest
from hypothesis import given
from hypothesis import strategies as st

from genie_agent.sandbox.addresses import AddressFilter, AddressRefused, is_public

INTERNAL = [
    *("0.0.0.0", "10.1.2.3", "100.64.0.1", "127.0.0.2", "169.254.169.254", "168.63.129.16"),
    *("172.31.0.1", "192.0.0.192", "192.168.0.1", "198.18.0.1", "224.0.0.1", "255.255.255.255"),
    *("::", "::1", "::127.0.0.1", "fe80::1", "fec0::1", "fd00:ec2::254", "ff0e::1", "2001::1"),
    *("64:ff9b:1::1", "2001:db8::1"),
]


@pytest.mark.parametrize("address", INTERNAL)
def test_internal_addresses_are_not_public(address):
    assert not is_public(ip_address(address))


@pytest.mark.parametrize("address", ["1.1.1.1", "172.32.0.1", "2606:4700::1111"])
def test_ordinary_addresses_are_public(address):
    assert is_public(ip_address(address))


@given(st.ip_addresses(v=4) | st.sampled_from(INTERNAL[:12]).map(ip_address))
def test_an_address_carried_in_ipv6_is_judged_as_itself(address):
    six_to_four = ip_address(b"\x20\x02" + address.packed + bytes(10))
    carriers = [ip_address(f"::ffff:{address}"), ip_address(f"64:ff9b::{address}"), six_to_four]
    assert {is_public(carrier) for carrier in carriers} == {is_public(address)}


@pytest.mark.parametrize(
    "host", ["localhost", "127.1", "2130706433", "0x7f000001", "0177.0.0.1", "0", "[::ffff:7f00:1]"]
)
async def test_loopback_is_refused_in_any_spelling(host):
    with pytest.raises(AddressRefused):
        await AddressFilter([]).resolve(host, 80)


async def test_an_exception_is_for_one_host_and_port():
    addresses = AddressFilter(["LocalHost:8080", "[::1]:8080"])
    assert "127.0.0.1" in await addresses.resolve("localhost", 8080)
    assert await addresses.resolve("[::1]", 8080) == ["::1"]
    for host, port in (("localhost", 8081), ("127.0.0.1", 8080)):
        with pytest.raises(AddressRefused):
            await addresses.resolve(host, port)


@pytest.mark.parametrize("answers", [[], ["10.0.0.1"], ["1.1.1.1", "10.0.0.1"]])
async def test_unknown_internal_and_mixed_names_are_refused_alike(monkeypatch, answers):
    async def getaddrinfo(host, port, **options):
        return [(0, 0, 0, "", (answer, port)) for answer in answers]

    monkeypatch.setattr(asyncio.get_running_loop(), "getaddrinfo", getaddrinfo)
    with pytest.raises(AddressRefused, match=r"^a\.test does not resolve to a public address$"):
        await AddressFilter([]).resolve("a.test", 80)
