import pytest

from genie_agent.matrix.key_shares import StoredKey, fairest_first

MEMBERS = [
    StoredKey(f"key{user}.{key}", f"device{user}", f"@{user}:home.test", True)
    for user in range(10)
    for key in range(5)
]


@pytest.mark.parametrize(
    ("user", "is_known"),
    [("@flood:home.test", True), ("@{}:flood.test", True), ("@a:{}.test", False)],
    ids=["devices", "accounts", "servers"],
)
def test_a_flood_from_ever_new_devices_pushes_out_only_its_own_keys(user, is_known):
    flood = [StoredKey(f"key{n}", f"made-up{n}", user.format(n), is_known) for n in range(5000)]
    assert set(MEMBERS) <= set(fairest_first([*flood, *MEMBERS])[:100])


def test_a_newcomer_gets_a_place_among_old_members():
    newcomer = StoredKey("key", "device", "@new:home.test", False)
    assert newcomer in fairest_first([newcomer, *MEMBERS])[:2]
