import json
import textwrap
from argparse import Namespace
from typing import Any

from genie_agent.cli.display import print_json
from genie_agent.cli.link import query
from genie_agent.core.text import printable

_TEXTS = ("text", "reason", "arguments", "result", "body", "summary", "name")


def run(arguments: Namespace) -> int:
    for event in query(arguments.config, "read_log", {"thread": arguments.thread})["events"]:
        if arguments.json:
            print_json(event)
        elif event["facts"].get("effect") != "allow":
            print(printable(_described(event)))
    return 0


def _described(event: dict[str, Any]) -> str:
    facts = (f"{name}={_shown(fact)}" for name, fact in event["facts"].items() if name != "key")
    lines = [" ".join([event["at"][:23].replace("T", " "), event["event"], *facts])]
    texts = (_shown(event["body"][name]) for name in _TEXTS if event["body"].get(name))
    return "\n".join(lines + [textwrap.indent(text, "    │ ", lambda _: True) for text in texts])


def _shown(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
