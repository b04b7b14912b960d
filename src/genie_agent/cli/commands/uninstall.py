import shlex
from argparse import Namespace

from genie_agent.cli.errors import CommandFailed
from genie_agent.config import locate
from genie_agent.deploy import install


def run(arguments: Namespace) -> int:
    try:
        install.check_systemd()
        if not install.installed_units():
            print("Genie has no units here. Without systemd, stopping `genie up` is enough.")
            return 0
        accounts, folders = install.accounts(), install.state_folders()
        install.remove()
    except (install.InstallFailed, OSError) as error:
        raise CommandFailed(error) from None
    print("Stopped Genie, and removed its units. `genie install` brings it back.")
    print(f"Your settings are still in {arguments.config or locate.SYSTEM_FILE}.")
    print("To delete its threads, Matrix keys and accounts as well:")
    if folders:
        print(f"  rm -r {shlex.join(map(str, folders))}")
    for account in accounts:
        print(f"  userdel {account}")
    return 0
