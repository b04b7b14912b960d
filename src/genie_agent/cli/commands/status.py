import contextlib
from argparse import Namespace
from typing import Any

from genie_agent.cli.display import print_json
from genie_agent.cli.errors import UsageError
from genie_agent.cli.link import call_if_running
from genie_agent.wire.blocking import FROZEN, Failed


def run(arguments: Namespace) -> int:
    status = _read(arguments.config)
    if arguments.json:
        print_json(status)
    else:
        rows = status["daemons"] | {name: status.get(name) for name in ("isolation", "model")}
        for name, value in (rows | status.get("queues", {})).items():
            if value is not None:
                print(f"{name.replace('_', ' '):<26}{value}")
        if status["daemons"]["root"] == "down":
            print("Start the daemons with `genie up`.")
    return 0 if status["healthy"] else 1


def _read(file: str | None) -> dict[str, Any]:
    try:
        return call_if_running(file, "read_status", {}) or _down(file)
    except Failed as failure:
        if failure.code != FROZEN:
            raise
        return {"healthy": False, "daemons": {"root": f"frozen: {failure}"}}


def _down(file: str | None) -> dict[str, Any]:
    from genie_agent.config.load import load
    from genie_agent.root.ledger.health import problem_with_ledger

    if (
        config := load(file)
    ).links.here != "root":  # A mistake in the file is the likeliest reason.
        raise UsageError("links.here: root is on another host. Run this command there.")
    problem = None
    with contextlib.suppress(PermissionError):  # An operator need not be able to read it.
        problem = problem_with_ledger(config.state_dir)
    return {"healthy": False, "daemons": {"root": problem or "down"}}
