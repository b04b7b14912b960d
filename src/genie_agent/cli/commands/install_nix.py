from argparse import Namespace

from genie_agent.cli.errors import CommandFailed
from genie_agent.deploy import private_nix
from genie_agent.sandbox.system import own_nix_folder


def run(_arguments: Namespace) -> int:
    try:
        nix = private_nix.install(own_nix_folder())
    except OSError as error:
        raise CommandFailed(f"{error}. Run this as the user who installed Genie.") from None
    print(f"Installed {nix}. Restart Genie if it is running.")
    return 0
