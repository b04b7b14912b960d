from argparse import Namespace
from typing import Any

from genie_agent.cli.display import print_json
from genie_agent.cli.errors import UsageError
from genie_agent.cli.link import call_if_running


def run(arguments: Namespace) -> int:
    status = call_if_running(arguments.config, "read_status", {}) or _down(arguments.config)
    if arguments.json:
        print_json(status)
    else:
        rows = status["daemons"] | {name: status.get(name) for name in ("isolation", "model")}
        for name, value in (rows | status.get("queues", {})).items():
            if value is not None:
                print(f"{name.replace('_', ' '):<26}{value}")
        if "pid" not in status:
            print("Start the daemons with `genie up`.")
    return 0 if status["healthy"] else 1


def _down(file: str | None) -> dict[str, Any]:
    from genie_agent.config.load import load

    if load(file).links.here != "root":  # A mistake in the file is the likeliest reason.
        raise UsageError("links.here: root is on another host. Run this command there.")
    return {"healthy": False, "daemons": {"root": "down"}}
