import sys
from argparse import Namespace

from genie_agent.cli.conversation import Conversation, flake_argument, read_text
from genie_agent.cli.link import Link


def run(arguments: Namespace) -> int:
    text, flake = read_text(arguments.text), flake_argument(arguments)
    with Link(arguments.config) as link:
        conversation = Conversation(link, arguments)
        answered = conversation.say(text, flake)
    if not (arguments.json or arguments.thread):
        print(f"To follow up: genie ask --thread {conversation.thread} TEXT", file=sys.stderr)
    return 0 if answered else 1
