import pytest

from genie_agent.cli.checks.memory import check_memory
from genie_agent.config import memory
from genie_agent.config.load import load
from genie_agent.config.values import GIB

CEILINGS = {"memory_max": 4 * GIB, "disk_max": 2 * GIB, "max_concurrent": 4}


@pytest.mark.parametrize(("gib", "at_once"), [(1, 1), (4, 1), (8, 2), (16, 4), (64, 4)])
def test_the_defaults_fit_any_host(gib, at_once):
    fitted = memory.fitted(CEILINGS, (), gib * GIB)
    assert fitted["max_concurrent"] == at_once
    assert at_once * (fitted["memory_max"] + fitted["disk_max"]) <= gib * GIB * 2 / 3
    assert (fitted == CEILINGS) == (gib == 64)


def test_what_the_operator_chose_stays_and_the_rest_gives_way():
    fitted = memory.fitted(CEILINGS | {"memory_max": 7 * GIB}, {"memory_max"}, 12 * GIB)
    assert fitted == {"memory_max": 7 * GIB, "disk_max": GIB, "max_concurrent": 1}


@pytest.mark.parametrize(
    ("line", "file"),
    [("0::/a/b", "a/memory.max"), ("4:memory:/a/b", "memory/a/b/memory.limit_in_bytes")],
)
def test_a_units_limit_counts(tmp_path, line, file):
    for name, text in (("proc/self/cgroup", line), (f"sys/fs/cgroup/{file}", "1000\n")):
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).write_text(text)
    assert memory.available(tmp_path) == 1000


def test_doctor_fails_on_limits_that_cannot_hold(site):
    assert check_memory(load(str(site.config))).state == "ok"
    site.configure(eval={"memory_max": "1024TiB"})
    assert check_memory(load(str(site.config))).state == "FAIL"
