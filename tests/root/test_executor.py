from support.daemons import until


def in_container(site):
    """bubblewrap, standing in for the operator's container engine."""
    system = "--ro-bind /usr /usr --symlink usr/lib /lib --symlink usr/lib64 /lib64"
    start = f"bwrap --unshare-all --die-with-parent {system} --ro-bind {{folder}} /genie".split()
    return {
        "start": [*start, "/usr/bin/python3", "-B", "/genie"],
        "stop": ["touch", f"{site.folder}/stopped; {{name}}"],
    }


async def test_the_executor_starts_and_stops_each_worker(genie, site):
    await genie.start(tier1={"executor": in_container(site)}, limits={"worker_idle_s": 0.01})
    assert (await genie.ask()).kind == "answer"
    (stopped,) = await until(lambda: list(site.folder.glob("stopped; genie-*")))
    await until(lambda: not (site.state / "workers" / stopped.name.split()[1]).exists())


async def test_a_failing_executor_is_an_error_and_no_local_worker_steps_in(genie, model):
    await genie.start(tier1={"executor": {"start": ["false"], "stop": ["true"]}})
    assert "worker kept stopping" in (await genie.ask()).body
    assert not model.requests
