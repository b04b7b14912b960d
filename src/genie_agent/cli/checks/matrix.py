"""Whether the bot can do its work in Matrix. The daemon may be running."""

import re
from collections.abc import AsyncIterator

from nio.api import Api

from genie_agent.cli.checks.finding import Finding
from genie_agent.config.community import Matrix
from genie_agent.config.locate import ConfigError
from genie_agent.config.schema import Config
from genie_agent.matrix.api import NO_TOKEN, Homeserver, Json, MatrixError
from genie_agent.matrix.cross_signing import CrossSigning
from genie_agent.matrix.device import FOREIGN_IDENTITY, FOREIGN_KEYS, read_device, state_folder
from genie_agent.matrix.login import logged_in, read_login
from genie_agent.matrix.rooms import locate
from genie_agent.matrix.signatures import Published

_LOG_IN = "Run `genie matrix login`."
_UPGRADES_MAX = 20
_TOO_OLD = "the homeserver predates Matrix 1.11, so attachments may not download. Upgrade it."
_UNSIGNED = (
    "it is not cross-signed, so clients mark or hide its encrypted posts. Run `genie matrix sign`."
)


async def check_matrix(config: Config) -> AsyncIterator[Finding]:
    if (settings := config.matrix) is None:
        return
    try:
        read_login(config)
    except ConfigError as error:
        yield Finding("FAIL", "matrix token", f"{error} `genie matrix login` writes it.")
        return
    try:
        server = logged_in(config)
    except ConfigError as error:
        yield Finding("FAIL", "matrix", str(error))
        return
    async with server:
        try:
            device = await server.device_id()
            yield Finding("ok", "matrix token", f"{settings.user_id} on device {device}")
            supported = await server.call(("GET", "/_matrix/client/versions"))
            if not _has_authenticated_media(supported["versions"]):
                yield Finding("warn", "matrix", _TOO_OLD)
            joined = (await server.call(Api.joined_rooms(NO_TOKEN)))["joined_rooms"]
            for entry in settings.rooms:
                yield await _room(server, settings, entry, joined)
            published = await Published.fetch(server, settings.user_id, device)
            try:
                yield _keys(config, published)
                yield _signature(config, server, published)
            except PermissionError:
                problem = f"cannot read {state_folder(config)}"
                yield Finding("warn", "encryption", f"{problem}. Run this as the daemon's user.")
        except ConfigError as error:
            yield Finding("FAIL", "matrix token", str(error))
        except MatrixError as error:
            if error.status == 401:
                yield Finding("FAIL", "matrix token", f"it was refused: {error}. {_LOG_IN}")
            else:
                detail = f"{settings.server}: {error}. Check matrix.user_id and matrix.homeserver."
                yield Finding("FAIL", "matrix", detail)


def _has_authenticated_media(versions: list[str]) -> bool:
    return any(tuple(map(int, re.findall(r"\d+", each))) >= (1, 11) for each in versions)


async def _room(server: Homeserver, settings: Matrix, entry: str, joined: list[str]) -> Finding:
    try:
        id, _ = await locate(server, entry)
    except MatrixError as error:
        return Finding("FAIL", "matrix room", f"{entry}: {error}. Correct it in matrix.rooms.")
    for _upgrade in range(_UPGRADES_MAX):
        if id not in joined:
            remedy = f"`genie up` joins it; invite {settings.user_id} if the room is private"
            return Finding("warn", "matrix room", f"{entry}: not joined yet. {remedy}.")
        tombstone = await _state(server, id, "m.room.tombstone") or {}
        if "replacement_room" not in tombstone:
            break
        id = tombstone["replacement_room"]
    encrypted = await _state(server, id, "m.room.encryption") is not None
    levels = await _state(server, id, "m.room.power_levels") or {}
    kind = "m.room.encrypted" if encrypted else "m.room.message"
    needed = int(levels.get("events", {}).get(kind, levels.get("events_default", 0)))
    level = int(levels.get("users", {}).get(settings.user_id, levels.get("users_default", 0)))
    if level < needed and settings.user_id not in await _privileged_creators(server, id):
        remedy = f"Give {settings.user_id} power level {needed}"
        return Finding("FAIL", "matrix room", f"{entry}: the bot may not post. {remedy}.")
    facts = f"{'' if encrypted else 'not '}encrypted, {settings.admission_in(entry)} admission"
    return Finding("ok", "matrix room", f"{entry}: joined, {facts}")


async def _privileged_creators(server: Homeserver, room: str) -> list[str]:
    """From room version 12 on they outrank everyone, and the power levels do not list them."""
    if ":" in room:
        return []
    event = await server.call(
        Api.room_get_state_event(NO_TOKEN, room, "m.room.create"), format="event"
    )
    return [event["sender"], *event["content"].get("additional_creators", [])]


async def _state(server: Homeserver, room: str, kind: str) -> Json | None:
    try:
        return await server.call(Api.room_get_state_event(NO_TOKEN, room, kind))
    except MatrixError as error:
        if error.code != "M_NOT_FOUND":
            raise
        return None


def _keys(config: Config, published: Published) -> Finding:
    if (fingerprint := published.fingerprint) is None:
        return Finding("ok", "encryption", "`genie up` will publish this device's keys")
    own = read_device(state_folder(config), published.user)
    if own is None or own.fingerprint != fingerprint:
        return Finding("FAIL", "encryption", FOREIGN_KEYS)
    return Finding(
        "ok", "encryption", f"the device's keys are published; fingerprint {fingerprint}"
    )


def _signature(config: Config, server: Homeserver, published: Published) -> Finding:
    if published.is_cross_signed:
        return Finding(
            "ok", "matrix device", f"cross-signed by the identity {published.master_key}"
        )
    signing = CrossSigning(server, state_folder(config), published.user)
    if published.master and not signing.holds_key_of(published):
        return Finding("warn", "matrix device", FOREIGN_IDENTITY)
    if published.fingerprint is None:
        return Finding("ok", "matrix device", "`genie up` will cross-sign it")
    return Finding("warn", "matrix device", _UNSIGNED)
