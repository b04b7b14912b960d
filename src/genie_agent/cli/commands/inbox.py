from argparse import Namespace

from genie_agent.cli.display import print_json, print_markdown
from genie_agent.cli.link import query


def run(arguments: Namespace) -> int:
    messages = query(arguments.config, "read_inbox", {})["messages"]
    if arguments.json:
        print_json(messages)
    elif messages:
        print_markdown(*(f"## {m['at']}, `{m['thread']}`\n\n{m['text']}" for m in messages))
    else:
        print("Genie has had nothing to tell you.")
    return 0
