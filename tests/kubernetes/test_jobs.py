"""Evaluations as Jobs, under the example role and the `restricted` Pod Security Standard."""

import asyncio
import json

import aiohttp
import pytest
from evaluation.test_inputs import LIBRARY, lock, node, uses
from evaluation.test_trust_clamp import BUILT, builder  # noqa: F401

from genie_agent.cli.checks.kubernetes import check_cluster
from genie_agent.config.load import load
from genie_agent.config.locate import ConfigError
from genie_agent.core.redactor import Redactor
from genie_agent.root import preflight
from genie_agent.root.evaluation.evaluator import Evaluator
from genie_agent.root.evaluation.kubernetes import outcome
from genie_agent.root.evaluation.kubernetes.api import Api, ApiError
from genie_agent.root.evaluation.query import Query
from genie_agent.root.worktrees.trees import Tree
from support.daemons import until
from support.forge import Forge
from support.kubelet import terminated
from support.kubernetes import JOBS, NAMESPACE
from support.site import STRANGER

pytestmark = [pytest.mark.needs_conda, pytest.mark.xdist_group("kubernetes")]


@pytest.fixture
def evaluate(site, kubelet):
    async def evaluate(outputs="a = 1;", files=None, attribute="a", **query):
        config = load(str(site.config))
        evaluator = Evaluator(config, await preflight.isolate(config), Redactor())
        flake = site.flake(outputs, files)
        return await evaluator.evaluate(Tree("project", ""), flake, Query(attribute, **query))

    return evaluate


@pytest.fixture
def forge(site):
    forge = Forge(site.folder / "forge")
    site.configure(net={"allow": [forge.address]})
    yield forge
    forge.close()


def nothing_is_left(kubelet):
    return not kubelet.cluster.list(JOBS) and not list(kubelet.claim.glob("jobs/*"))


async def test_a_question_is_answered_from_a_confined_job_that_is_then_removed(
    genie, site, kubelet
):
    flake = site.flake('a = throw "broken";')
    evidence = (await genie.ask(flake=str(flake))).evidence[0]
    assert (evidence.attribute, evidence.result.exit, evidence.result.limit_hit) == ("a", 1, None)
    assert "broken" in evidence.result.stderr_tail
    spec = kubelet.pods[-1]["spec"]
    assert [volume["name"] for volume in spec["volumes"]] == ["files", "store"]
    assert spec["automountServiceAccountToken"] is False
    assert "runtimeClassName" not in spec
    assert spec["containers"][0]["resources"]["limits"] == {"cpu": "1", "memory": str(4 << 30)}
    own = f"jobs/{kubelet.pods[-1]['metadata']['labels']['job-name']}/"
    for mount in spec["containers"][0]["volumeMounts"]:
        assert mount["name"] == "store" or (mount["readOnly"] and mount["subPath"].startswith(own))
    assert nothing_is_left(kubelet)


async def test_the_askers_text_stays_text_and_never_reaches_the_api(evaluate, site, kubelet):
    site.configure(eval={"kubernetes": {"runtime_class": "gvisor"}})
    words = "$(HOME) `id` $$ 'é' ; exit"
    evidence = await evaluate(apply=f'_: builtins.trace "aside" "{words}"')
    assert json.loads(evidence.result.stdout_tail) == words
    assert "aside" in evidence.result.stderr_tail
    assert "aside" not in json.dumps(kubelet.pods)
    assert kubelet.pods[0]["spec"]["runtimeClassName"] == "gvisor"


async def test_long_output_keeps_its_end_in_a_bounded_log(evaluate, kubelet):
    evidence = await evaluate("a = builtins.genList (n: n) 400000;")
    assert evidence.result.stdout_tail.endswith("399999]")
    assert max(map(len, kubelet.logs.values())) < 800_000


async def test_a_locked_input_arrives_on_the_volume(evaluate, site, forge, kubelet):
    forge.push("o/dep", LIBRARY)
    dep, url = node(forge, site, "tarball")
    evidence = await evaluate("", uses(f'inputs.dep.url = "{url}";') | lock(["dep"], dep=dep))
    assert evidence.result.stdout_tail == "42", evidence.result.stderr_tail
    assert (len(kubelet.pods), len(forge.downloads)) == (1, 1)


@pytest.mark.parametrize("routed", [False, True])
async def test_a_fetch_works_only_where_the_cluster_gives_a_route(evaluate, forge, kubelet, routed):
    kubelet.routed, forge.files["/empty"] = routed, b""
    empty = "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"
    fetch = f'builtins.fetchurl {{ url = "{forge.url}/empty"; sha256 = "{empty}"; }}'
    evidence = await evaluate(f"a = {fetch};")
    assert evidence.result.limit_hit == (None if routed else "egress")
    assert any("network policy" in remark for remark in evidence.remarks) is not routed
    assert [pod["metadata"]["labels"]["genie-fetches"] for pod in kubelet.pods] == ["false", "true"]


async def test_only_a_trusted_evaluation_gets_the_builders_key(
    evaluate,
    builder,  # noqa: F811
    cluster,
    kubelet,
):
    keys = {"builder-0": "client", "known_hosts": "known"}
    secret = {"metadata": {"name": "genie-builders", "namespace": NAMESPACE}}
    secret["stringData"] = {k: (builder.folder / f).read_bytes().decode() for k, f in keys.items()}
    cluster.create({"apiVersion": "v1", "kind": "Secret"} | secret)
    kubelet.routed = True
    public = await evaluate(f"a = import ({BUILT});")
    assert "allow-import-from-derivation" in public.result.stderr_tail
    trusted = await evaluate(f"a = import ({BUILT});", trusted=True)
    assert trusted.result.stdout_tail == "42", trusted.result.stderr_tail
    assert [len(pod["spec"]["volumes"]) for pod in kubelet.pods] == [2, 2, 3]
    inputs = 'inputs.k = { url = "path:/builders"; flake = false; };'
    outputs = "outputs = { self, k }: { a = builtins.attrNames (builtins.readDir k); };"
    prying = await evaluate(files={"flake.nix": f"{{ {inputs} {outputs} }}"}, trusted=True)
    assert "/builders" in prying.result.stderr_tail
    assert not prying.result.stdout_tail


async def test_trust_without_builders_gets_no_secret(evaluate, kubelet):
    assert (await evaluate(trusted=True)).result.stdout_tail == "1"
    assert len(kubelet.pods[0]["spec"]["volumes"]) == 2


async def test_nix_is_killed_at_its_time_limit(evaluate, site):
    site.configure(eval={"timeout_s": 0.3})
    endless = "a = let f = n: if n == 0 then 0 else f (n - 1) + f (n - 1); in f 60;"
    assert (await evaluate(endless)).result.limit_hit == "timeout"


@pytest.mark.parametrize(
    ("phase", "state", "more", "limit", "said"),
    [
        ("Failed", terminated(137, "OOMKilled"), {}, "oom", ""),
        ("Failed", terminated(137, "Error"), {"reason": "Evicted"}, "unknown", "evicted"),
        ("Failed", terminated(1, "Error"), {}, "unknown", "no result"),
        ("Pending", {"waiting": {"reason": "ErrImagePull"}}, {}, "unknown", "(ErrImagePull)"),
        # The Job controller ends this one.
        ("Running", {"running": {}}, {}, "timeout", ""),
    ],
)
async def test_each_end_of_a_pod_has_its_limit(
    evaluate, site, kubelet, phase, state, more, limit, said
):
    if phase != "Failed":
        site.configure(eval={"timeout_s": 0.1, "kubernetes": {"start_timeout_s": 3.5}})
    kubelet.handle = lambda pod: kubelet.report(pod, phase, state, **more)
    result = (await evaluate()).result
    assert (result.limit_hit, said in result.stderr_tail) == (limit, True), result
    assert len(kubelet.pods) == 1
    assert nothing_is_left(kubelet)


async def test_a_busy_api_is_asked_again_and_makes_one_job(evaluate, kubelet, monkeypatch):
    send, failures = aiohttp.ClientSession._request, {"GET": 429, "POST": 504, "DELETE": 429}

    async def fail_once(session, method, url, **options):
        # A 429 means that nothing was done. After a 504, it may have been.
        status = failures.pop(method, None)
        response = await send(session, "GET" if status == 429 else method, url, **options)
        response.status = status or response.status
        return response

    monkeypatch.setattr(aiohttp.ClientSession, "_request", fail_once)
    monkeypatch.setattr("genie_agent.root.evaluation.kubernetes.api._PAUSE_S", 0)
    assert (await evaluate()).result.stdout_tail == "1"
    assert (failures, len(kubelet.pods)) == ({}, 1)
    assert nothing_is_left(kubelet)


async def test_a_job_that_has_lost_its_files_is_not_adopted(evaluate, kubelet, monkeypatch):
    async def unreachable(api, name):
        raise ApiError("no answer in time")

    with monkeypatch.context() as outage:
        outage.setattr(Api, "delete", unreachable)
        kubelet.handle = lambda pod: kubelet.report(pod, "Failed", terminated(1, "Error"))
        assert (await evaluate()).result.limit_hit == "unknown"
    kubelet.handle = kubelet.run
    assert (await evaluate()).result.stdout_tail == "1"


def test_a_warning_of_the_images_shell_does_not_spoil_the_result():
    log = b"bash: warning: setlocale: LC_ALL: cannot change locale\nstdout:MQ==\nstderr:\n"
    assert outcome.from_log(0, log).stdout == "1"


async def test_a_restarted_root_adopts_its_job(genie, site, kubelet):
    kubelet.handle = kubelet.hold
    await genie.submit(flake=f"{site.flake('a = 7;')}#a")
    (pod,) = await until(lambda: kubelet.pods)
    await genie.start()
    await asyncio.to_thread(kubelet.run, pod)
    (post,) = await genie.posts()
    assert post.evidence[0].result.stdout_tail == "7"
    assert len(kubelet.pods) == 1
    assert nothing_is_left(kubelet)


@pytest.mark.parametrize("control", ["!stop", "!forget"])
async def test_a_control_removes_the_job_and_its_files(genie, site, kubelet, control):
    kubelet.handle = kubelet.hold
    await genie.submit(sender=STRANGER, flake=f"{site.flake('a = 7;')}#a")
    await until(lambda: kubelet.pods)
    assert list(kubelet.claim.glob("jobs/*/asked-about/flake.nix"))
    await genie.submit(control, sender=STRANGER)
    await until(lambda: nothing_is_left(kubelet))


async def test_what_an_earlier_root_left_unclaimed_is_removed(genie, site, kubelet):
    (kubelet.claim / "jobs/genie-left-over/src").mkdir(parents=True)
    await genie.start(eval={"timeout_s": 0.1, "kubernetes": {"start_timeout_s": 0.1}})
    await until(lambda: nothing_is_left(kubelet))


async def test_the_doctor_runs_a_job_and_names_a_refusal(site, kubelet):
    config = load(str(site.config))
    sandbox = await preflight.isolate(config)
    assert (await check_cluster(config, sandbox)).state == "ok"
    site.secret("cluster-token", "expired")
    finding = await check_cluster(config, sandbox)
    assert (finding.state, "HTTP 401" in finding.detail) == ("FAIL", True)


def test_the_backend_needs_its_table(site):
    site.configure(eval={"backend": "kubernetes"})
    with pytest.raises(ConfigError, match=r"\[eval.kubernetes\]"):
        load(str(site.config))
