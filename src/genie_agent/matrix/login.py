"""The bot's tokens: where they are kept, and getting new ones when they expire."""

import asyncio
import contextlib
import fcntl
import json
import os
from collections.abc import AsyncIterator
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

from genie_agent.config.credentials import read_credential
from genie_agent.config.locate import ConfigError
from genie_agent.config.schema import Config
from genie_agent.daemon.files import write_private
from genie_agent.matrix.api import NO_CODE, UNKNOWN_TOKEN, Homeserver, MatrixError
from genie_agent.matrix.device import RENEWED_FILE, state_folder, write_state
from genie_agent.readers.runner import Readers

_LOCK_PAUSE_S = 0.05


@dataclass(frozen=True)
class Login:
    access_token: str = field(repr=False)
    refresh_token: str = field(default="", repr=False)
    # The same through all renewals, and different after each `genie matrix login`.
    id: str = ""
    # Both empty unless it came through OAuth.
    client_id: str = ""
    token_endpoint: str = ""

    @classmethod
    def parse(cls, text: str) -> "Login":
        try:
            return cls(**json.loads(text)) if text.startswith("{") else cls(text)
        except (ValueError, TypeError):
            raise ConfigError(
                "matrix.token_file: it is damaged. Run `genie matrix login`."
            ) from None

    def line(self) -> bytes:
        """A token that lasts stands alone, as secret managers and other tools expect it."""
        whole = json.dumps(asdict(self), separators=(",", ":"))
        return f"{whole if self.refresh_token else self.access_token}\n".encode()


def read_login(config: Config) -> Login:
    given = _given(config)
    if given.refresh_token:
        file = state_folder(config) / RENEWED_FILE
        try:
            renewed = Login.parse(file.read_text())
        except FileNotFoundError:
            return given
        except PermissionError:
            raise ConfigError(f"matrix: cannot read {file}. Run this with sudo.") from None
        if renewed.id == given.id:
            return renewed
    return given


def logged_in(config: Config, readers: Readers | None = None) -> Homeserver:
    assert config.matrix
    login = read_login(config)
    renew = _Renewal(config, login).renew if login.refresh_token else None
    return Homeserver(config.matrix, login.access_token, readers, renew)


def _given(config: Config) -> Login:
    return Login.parse(read_credential(config, "matrix.token_file") or "")


class _Renewal:
    """A refresh token works once, so the daemon and commands take turns and share the result."""

    def __init__(self, config: Config, login: Login) -> None:
        self._config = config
        self._login = login
        self._folder = state_folder(config)

    async def renew(self, server: Homeserver, expired: str) -> str:
        try:
            async with _alone_in(self._folder):
                if (stored := read_login(self._config)).id == self._login.id:
                    self._login = stored
                if self._login.access_token == expired:
                    renewed = await self._refreshed(server)
                    self._store(renewed)  # First, since using it ends the old refresh token.
                    self._login = renewed
        except OSError as error:
            raise MatrixError(0, f"cannot store a new token: {error.strerror}") from None
        return self._login.access_token

    async def _refreshed(self, server: Homeserver) -> Login:
        login, old = self._login, {"refresh_token": self._login.refresh_token}
        try:
            if login.client_id:
                grant = old | {"grant_type": "refresh_token", "client_id": login.client_id}
                new = await server.post_without_token(login.token_endpoint, grant, as_form=True)
            else:
                address = await server.address("/_matrix/client/v3/refresh")
                new = await server.post_without_token(address, old)
        except MatrixError as error:
            if error.status in (400, 401, 403) and error.code not in (NO_CODE, "M_USER_LOCKED"):
                # A restore can bring back a spent token, so this does not end the device.
                raise MatrixError(401, UNKNOWN_TOKEN, soft_logout=True) from None
            raise MatrixError(0, f"cannot renew the token: {error}", error.retry_after_s) from None
        if not isinstance(new.get("access_token"), str):
            raise MatrixError(0, "cannot renew the token: the reply has none")
        refresh_token = new.get("refresh_token") or login.refresh_token
        return replace(login, access_token=new["access_token"], refresh_token=refresh_token)

    def _store(self, login: Login) -> None:
        """In the token's own file if that can be, since a restore leaves that alone."""
        file = self._config.credential_files["matrix.token_file"]
        # systemd gives the daemon a copy, and a secret manager may give it a read-only file.
        if not self._config.user and _given(self._config).id == login.id:
            with contextlib.suppress(OSError):
                write_private(file.resolve(), login.line())
                (self._folder / RENEWED_FILE).unlink(missing_ok=True)
                return
        write_state(self._folder / RENEWED_FILE, login.line())


@contextlib.asynccontextmanager
async def _alone_in(folder: Path) -> AsyncIterator[None]:
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    handle = os.open(folder, os.O_RDONLY)
    try:
        while True:
            with contextlib.suppress(BlockingIOError):
                fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            await asyncio.sleep(_LOCK_PAUSE_S)
        yield
    finally:
        os.close(handle)
