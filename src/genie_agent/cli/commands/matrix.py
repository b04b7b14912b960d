"""`genie matrix login`: trades a password for a token, once."""

import asyncio
import contextlib
import getpass
import shutil
import sys
import tempfile
from argparse import Namespace

from nio.api import Api

from genie_agent.cli.errors import CommandFailed, UsageError
from genie_agent.config.cleartext import refuse_public
from genie_agent.config.community import Matrix
from genie_agent.config.load import load
from genie_agent.config.locate import ConfigError
from genie_agent.daemon.files import write_private
from genie_agent.matrix.api import Homeserver, Json, MatrixError
from genie_agent.matrix.device import Device, read_device, state_folder


def run(arguments: Namespace) -> int:
    config = load(arguments.config)
    if (settings := config.matrix) is None:
        raise ConfigError("matrix: add a [matrix] table with homeserver, user_id and token_file.")
    refuse_public(config, "matrix.token_file")
    file = settings.token_file.resolve()
    try:  # Tried first, so that no token is made only to be lost.
        file.parent.mkdir(mode=0o711 if config.user else 0o700, parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=file.parent).close()
    except OSError as error:
        problem = f"cannot write in {file.parent}: {error.strerror}"
        raise ConfigError(f"matrix.token_file: {problem}. Choose another path.") from None
    if file.is_dir():
        raise ConfigError(f"matrix.token_file: {file} is a folder. Name a file.")
    device = None
    # The daemon's keys stay good if it keeps its device. Without them it needs a new one.
    with contextlib.suppress(PermissionError):
        device = read_device(state_folder(config), settings.user_id)
    session = asyncio.run(_log_in(settings, _password(settings.user_id), device))
    write_private(file, f"{session['access_token']}\n".encode())
    if (account := config.account("matrix")) and not config.load_credential:
        try:
            shutil.chown(file, account)
        except (LookupError, PermissionError):
            remedy = "Run `genie install`, and then this again as uid 0"
            raise CommandFailed(f"cannot give {file} to {account}. {remedy}.") from None
    print(f"Logged in as {session['user_id']} on device {session['device_id']}.")
    print(f"The token is in {file}.")
    if config.user:
        print("To use it, run `systemctl restart genie-matrix`.")
    return 0


def _password(user: str) -> str:
    password = ""
    with contextlib.suppress(EOFError):
        if sys.stdin.isatty():
            password = getpass.getpass(f"Password for {user}: ")
        else:
            password = sys.stdin.readline().removeprefix("\ufeff").rstrip("\r\n")
    if not password:
        raise UsageError("no password was given. Type it at the prompt, or pipe it in.")
    return password


async def _log_in(settings: Matrix, password: str, device: Device | None) -> Json:
    request = Api.login(settings.user_id, password, "Genie", device and device.id)
    async with Homeserver(settings, None) as server:
        try:
            return await server.call(request)
        except MatrixError as error:
            remedy = "Check matrix.homeserver, and that it allows password login"
            if error.code == "M_FORBIDDEN":
                remedy = "Check the password and matrix.user_id"
            elif error.status == 429:
                remedy = f"Try again in {error.retry_after_s:.0f} s"
            raise CommandFailed(f"{settings.homeserver}: {error}. {remedy}.") from None
