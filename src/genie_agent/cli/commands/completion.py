from argparse import Namespace

import shtab

from genie_agent.cli.errors import CommandFailed
from genie_agent.cli.main import build_parser


def run(arguments: Namespace) -> int:
    if arguments.shell not in shtab.SUPPORTED_SHELLS:
        raise CommandFailed(f"completion for {arguments.shell} needs a newer shtab. Upgrade it.")
    print(shtab.complete(build_parser(), arguments.shell))
    return 0
