import sys
from argparse import Namespace

from genie_agent.cli.conversation import read_text
from genie_agent.cli.display import print_json, print_markdown
from genie_agent.cli.link import query


def run(arguments: Namespace) -> int:
    notes = query(arguments.config, "recall", {"text": read_text(arguments.text)})["notes"]
    if arguments.json:
        print_json([{name: note[name] for name in ("title", "text", "source")} for note in notes])
    elif notes:
        print_markdown(*(f"## {n['title']}\n\n{n['text']}\n\n`{n['source']}`" for n in notes))
    else:
        print("No note matches.", file=sys.stderr)
    return 0
