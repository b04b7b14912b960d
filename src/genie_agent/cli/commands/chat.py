import contextlib
import sys
from argparse import Namespace
from collections.abc import Iterator

from genie_agent.cli.conversation import Conversation, flake_argument, read_text
from genie_agent.cli.errors import UsageError
from genie_agent.cli.link import Link
from genie_agent.wire.blocking import Failed


def run(arguments: Namespace) -> int:
    sent = flake_argument(arguments)
    with Link(arguments.config) as link:
        link.call("read_status", {})  # Any start-up, or its failure, comes before the prompt.
        conversation = Conversation(link, arguments)
        print(f"Thread {conversation.thread}. Ctrl-D ends the chat.", file=sys.stderr)
        for number, line in enumerate(_lines(arguments.text)):
            try:
                # A folder is sent again whenever it has changed, so a fix can be checked.
                flake = flake_argument(arguments) if number else sent
                conversation.say(read_text(line), flake if number == 0 or flake != sent else None)
                sent = flake
            except KeyboardInterrupt:
                print("Stopped.", file=sys.stderr)
            except (UsageError, Failed) as error:
                print(f"genie: {error}", file=sys.stderr)
    return 0


def _lines(first: str | None) -> Iterator[str]:
    prompt = "you> " if sys.stdin.isatty() else ""
    if first:
        print(prompt + first, end="\n\n")
        yield first
    with contextlib.suppress(ImportError):
        import readline

        # A pasted block arrives as one message, not one for each line.
        readline.parse_and_bind("set enable-bracketed-paste on")
    with contextlib.suppress(EOFError):
        while True:
            if (line := input(prompt)).strip(" \t\r-"):
                yield line
    print(end="\n" if prompt else "")
