"""Through `genie up` on each of several hosts, with the real Claude Code and Job controller."""

import contextlib
import json
from types import SimpleNamespace

import pytest

from support.claude import REVIEW, MessagesApi, expert_settings, uses
from support.hosts import Network
from support.kubelet import Kubelet
from support.kubernetes import Cluster
from support.model import ScriptedModel, replies
from support.site import STRANGER, Site, eventually, json_lines

pytestmark = pytest.mark.needs_root


@pytest.fixture
def cleanup():
    with contextlib.ExitStack() as stack:
        yield lambda thing: stack.enter_context(contextlib.closing(thing))


@pytest.fixture
def network(cleanup):
    return cleanup(Network())


@pytest.fixture
def machine(network, cleanup):
    """A host with an installation, and a model server on its own loopback."""

    def add():
        host = network.add_host()
        with host.entered():
            model = cleanup(ScriptedModel())
        site = cleanup(Site(model.url))
        site.configure(links={"timeout_s": 2})
        return SimpleNamespace(host=host, model=model, site=site, at=f"{host.address}:7400")

    return add


@pytest.fixture
def root(machine):
    return machine()


@pytest.fixture
def kubelet(root, tmp_path):
    """Root evaluates on a cluster that only its own host reaches."""
    with root.host.entered(), Cluster(tmp_path) as cluster:
        root.site.configure(eval=cluster.settings(root.site))
        with contextlib.closing(Kubelet(cluster, root.site.folder / "claim")) as kubelet:
            yield kubelet


def start(*machines):
    for each in machines:
        with each.host.entered(), (each.site.folder / "log").open("a") as log:
            each.up = each.site.start("up", stderr=log)
    for each in machines:
        eventually(lambda each=each: "ready" in each.site.log or each.up.poll() is not None)
        assert each.up.poll() is None, each.site.log


def place_guard(root, guard, links):
    root.site.configure(links=links[0], guard=None)
    own_model = root.site.settings["model"] | {"base_url": guard.model.url}
    del own_model["key_file"]
    guard.site.configure(links=links[1], model=None, guard={"model": own_model})


def events(root):
    return [each["event"] for each in json_lines(root.site.run("log", "t", "--json").stdout)]


@pytest.mark.needs_conda
def test_a_partition_delays_the_review_but_neither_loses_nor_repeats_it(
    network, machine, root, kubelet, new_link, cleanup
):
    guard, expert = machine(), machine()
    place_guard(root, guard, new_link("guard", guard.at))
    with expert.host.entered():
        api = cleanup(MessagesApi())
    near, far = new_link("public", expert.at, root.at)
    root.site.configure(links=near, experts={"public": {}})
    settings = expert_settings(expert.site, api)
    expert.site.configure(links=far, experts={"public": settings}, model=None, guard=None)
    start(root, guard, expert)
    assert root.site.run("status").returncode == 0

    root.model.script("tier1", replies(confidence=0.3))
    api.script(uses("mcp__genie__eval", attribute="b"))
    concluding = api.hold()
    flake = root.site.flake("a = { }.missing; b = 6 * 7;")
    options = ["--flake", f"{flake}#a", "--thread", "t", "--as", STRANGER, "--json"]
    with network.partition(expert.host):
        asking = root.site.start("ask", "Why?", *options)
        eventually(lambda: "link down" in root.site.log, 60)
        assert not api.requests
    assert concluding.reached.wait(60)
    with network.partition(expert.host):
        concluding.release.set()
        eventually(lambda: "link down" in expert.site.log)
        assert "ExpertReplied" not in events(root)

    answer, review = json_lines(asking.communicate(timeout=60)[0])
    assert (answer["kind"], review["kind"]) == ("answer", "expert_review")
    assert "missing" in answer["text"]
    assert REVIEW in review["text"]
    _, last = api.requests
    assert "42" in last.results[-1]
    assert len(kubelet.logs) == 3  # The error, a look for near names, and the expert's.
    recorded = events(root)
    assert (recorded.count("ExpertReplied"), recorded.count("Posted")) == (1, 2)
    assert set(root.model.roles).isdisjoint({"verdict_in", "verdict_out"})
    assert set(guard.model.roles) == {"verdict_in", "verdict_out"}


def test_a_wrong_certificate_fails_the_status_and_is_named_on_both_hosts(root, machine, new_link):
    guard = machine()
    near, far = new_link("guard", guard.at)
    near["guard"]["key_file"] = new_link("guard", guard.at)[0]["guard"]["key_file"]
    place_guard(root, guard, (near, far))
    start(root, guard)
    status = root.site.run("status", "--json")
    assert (status.returncode, json.loads(status.stdout)["daemons"]["guard"]) == (1, "down")
    assert "did not accept this end's certificate" in root.site.log
    assert "not the one in links.guard.peer_certificate" in guard.site.log
