import os
from argparse import Namespace
from pathlib import Path

from genie_agent.cli.commands.check import check
from genie_agent.cli.errors import CommandFailed
from genie_agent.config import locate
from genie_agent.config.load import load
from genie_agent.deploy import install


def run(arguments: Namespace) -> int:
    try:
        return _install(arguments.config or locate.SYSTEM_FILE)
    except (install.InstallFailed, OSError) as error:
        raise CommandFailed(error) from None


def _install(file: str) -> int:
    install.check_host()
    os.umask(0o022)  # Every daemon's user reads the configuration.
    is_new = install.write_starting_configuration(Path(file))
    config = load(file)
    if not is_new:
        check(config)
    install.set_up(config)
    if is_new:
        print(f"Wrote {file}. Set [model] there, and run `genie install` again to start.")
        return 0
    failed = install.start(config)
    for key, credential in config.credential_files.items():
        if not credential.exists():
            remedy = "Run `genie matrix login`" if key == "matrix.token_file" else "Create it"
            print(f"{key}: {credential} does not exist. {remedy}.")
    if failed:
        raise CommandFailed(f"{', '.join(failed)} did not start. See `journalctl -u {failed[0]}`.")
    print(f"Running, now and at each boot: {', '.join(config.daemons)}. Try `genie doctor`.")
    return 0
