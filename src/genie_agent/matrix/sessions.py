"""Olm and Megolm sessions, with plain JSON in and out.

This is the only file that uses nio's internals: its `Olm` machine and its store's tables.
"""

import asyncio
import math
import secrets
import sqlite3
import sys
import time
from collections import defaultdict
from collections.abc import Collection
from datetime import datetime

if sys.modules.get("h2", True) is None:  # Daemons keep it from httpx, but nio needs it here.
    del sys.modules["h2"]

import structlog
from nio.api import Api
from nio.crypto import GroupSessionStore, Olm, OlmAccount, decrypt_attachment
from nio.events import MegolmEvent, ToDeviceEvent
from nio.exceptions import EncryptionError
from nio.responses import KeysClaimResponse, KeysQueryResponse
from nio.store import SqliteStore

from genie_agent.matrix.api import NO_TOKEN, Homeserver, Json
from genie_agent.matrix.events import ENCRYPTED, MESSAGE, part
from genie_agent.matrix.identity import Identity
from genie_agent.matrix.key_shares import StoredKey, fairest_first
from genie_agent.wire.envelope import Refused

log = structlog.get_logger()

# The server cannot check what is inside, so a deletion or state event found there is forged.
_MAY_BE_INSIDE = (MESSAGE, "m.reaction")
ASK_AGAIN_S = 300
# Anyone can send keys. This many are kept of each kind: Olm sessions, and rooms' keys.
KEYS_MAX = 5000
TRIM_EVERY = 1000
# Of one user.
_DEVICES_MAX, _DEVICES_AT_ONCE = 500, 10
_TABLES = ("olmsessions", "megolminboundsessions")
# Whose device each key is. nio knows that only of those that the bot has written to.
_OWNERS = "CREATE TABLE IF NOT EXISTS key_owners (key TEXT PRIMARY KEY, user TEXT) WITHOUT ROWID"
_DROP_OWNERS = """
DELETE FROM key_owners WHERE key NOT IN (
    SELECT sender_key FROM olmsessions UNION SELECT sender_key FROM megolminboundsessions
)
"""
_KEYS_WITH_OWNERS = """
SELECT session_id, sender_key, owner, owner IN (SELECT user_id FROM devicekeys) FROM (
    SELECT {0}.rowid AS age, session_id, sender_key, coalesce(user, user_id, sender_key) AS owner
    FROM {0} LEFT JOIN key_owners ON key_owners.key = sender_key LEFT JOIN (
        SELECT key, user_id FROM keys JOIN devicekeys ON devicekeys.id = keys.device_id GROUP BY key
    ) AS known ON known.key = sender_key
) ORDER BY age DESC
"""


class Sessions:
    def __init__(self, server: Homeserver, identity: Identity) -> None:
        self._server = server
        self._identity = identity
        user, device, file = identity.device.user, identity.device.id, identity.sessions_file
        file.touch(0o600)
        store = SqliteStore(user, device, file.parent, identity.store_key, file.name)
        account = OlmAccount(identity.account)
        store.save_account(account)
        store.database.execute_sql(_OWNERS)
        self._keys_taken = 0
        self._olm = Olm(user, device, store)
        self._olm.account = account  # Not the copy that nio has just loaded.
        self._devices_known_until: dict[str, float] = {}
        self._claim_again_at: dict[tuple[str, str], float] = {}
        self._recipients: dict[str, set[tuple[str, str]]] = {}
        self._sharing: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    def close(self) -> None:
        self._olm.store.database.close()

    def take_key(self, event: Json) -> None:
        """In one transaction: a message whose ratchet step is stored cannot be read again."""
        database, key = self._olm.store.database, str(part(event, "content").get("sender_key"))
        with database.atomic():
            sessions = len(self._olm.session_store[key])
            try:
                self._olm.handle_to_device_event(ToDeviceEvent.parse_event(event))
            except Exception as error:  # nio raises all kinds at malformed input.
                if isinstance(error.__context__, sqlite3.OperationalError):
                    # The disk's fault. The homeserver sends it again after the restart.
                    raise error.__context__ from None
                log.warning("unreadable key message", error=type(error).__name__)
            if len(self._olm.session_store[key]) > sessions:  # Only the key's holder can do that.
                database.execute_sql(
                    "REPLACE INTO key_owners VALUES (?, ?)", [key, event["sender"]]
                )
        self._identity.save()  # Less the one-time key that this may have used up.

    async def make_room(self) -> None:
        """Call it after each key. It cuts back at the first, and then now and again."""
        self._keys_taken += 1
        await asyncio.sleep(0)
        if (self._keys_taken - 1) % TRIM_EVERY:
            return
        database = self._olm.store.database
        for table in _TABLES:
            rows = database.execute_sql(_KEYS_WITH_OWNERS.format(table)).fetchall()
            await asyncio.sleep(0)
            surplus = fairest_first([StoredKey(*row) for row in rows])[KEYS_MAX:]
            await asyncio.sleep(0)
            with database.atomic():
                drop = f"DELETE FROM {table} WHERE session_id = ?"
                database.cursor().executemany(drop, [[key.session] for key in surplus])
            await asyncio.sleep(0)
        database.execute_sql(_DROP_OWNERS)
        self._forget_unstored()

    def _forget_unstored(self) -> None:
        """nio holds more than it stores, such as one key for many rooms."""
        query = self._olm.store.database.execute_sql
        stored = {id for (id,) in query("SELECT session_id FROM olmsessions")}
        by_device = self._olm.session_store._entries
        for device, sessions in list(by_device.items()):
            sessions[:] = [session for session in sessions if session.id in stored]
            if not sessions:
                del by_device[device]
        held, kept = self._olm.inbound_group_store, GroupSessionStore()
        for room, device, id in query(
            "SELECT room_id, sender_key, session_id FROM megolminboundsessions"
        ):
            if session := held.get(room, device, id):
                kept[room][device][id] = session
        self._olm.inbound_group_store = kept

    def forget_devices(self, users: Collection[str]) -> None:
        for user in users:
            self._devices_known_until.pop(user, None)

    def decrypt(self, room: str, event: Json) -> Json | None:
        try:
            # Senders need no longer name their device, but nio insists.
            device = {"sender_key": self._sender_key(room, event["content"]["session_id"])}
            named = event | {"content": device | {"device_id": ""} | event["content"]}
            inner = self._olm.decrypt_megolm_event(MegolmEvent.from_dict(named), room).source
            kind, content = inner["type"], dict(inner["content"])
        except Exception:  # As above.
            return None
        content.pop("m.relates_to", None)  # Only the relation that the server can see counts.
        content |= _relation(event["content"])
        return event | {"type": kind, "content": content} if kind in _MAY_BE_INSIDE else event

    def has_key(self, room: str, session: str) -> bool:
        return self._sender_key(room, session) is not None

    async def encrypt(self, room: str, members: list[str], rules: Json, content: Json) -> Json:
        """`rules` is the content of the room's `m.room.encryption`."""
        async with self._sharing[room]:
            readers = await self._reachable_devices(members)
            # A new key for new readers, so that nobody reads on after leaving.
            if readers != self._recipients.get(room) or self._key_is_spent(room, rules):
                await self._share_new_key(room, members)
                self._recipients[room] = readers
            sealed: Json = self._olm.group_encrypt(room, {"type": MESSAGE, "content": content})
        return sealed | _relation(content)

    async def devices(self, users: Collection[str]) -> set[tuple[str, str]]:
        now, known = time.monotonic(), self._devices_known_until
        if stale := [user for user in users if known.get(user, -math.inf) < now]:
            # Marked first, so that a change reported during the request still counts.
            known.update(dict.fromkeys(stale, -1.0))
            found = await self._server.call(Api.keys_query(NO_TOKEN, stale))
            failures = found.get("failures", {})
            for user in stale:
                unreachable = user.partition(":")[2] in failures
                if not unreachable:
                    await self._learn_devices(user, found.get("device_keys", {}).get(user, {}))
                if user in known:
                    known[user] = now + ASK_AGAIN_S if unreachable else math.inf
        active = self._olm.device_store.active_user_devices
        return {(user, device.id) for user in users for device in active(user)}

    async def mend(self) -> None:
        """Opens a new Olm session with each device whose messages stopped decrypting."""
        if self._olm.wedged_devices:
            await self._claim(self._olm.get_users_for_key_claiming())
            self._olm.wedged_devices.clear()
            self._recipients.clear()  # Keys sent over the broken sessions may not have arrived.
        while self._olm.outgoing_to_device_messages:
            message = self._olm.outgoing_to_device_messages.pop()
            # The others ask for keys, which nio accepts from no one but this account.
            if message.type == ENCRYPTED:
                await self._to_devices(message.as_dict())

    def _sender_key(self, room: str, session: str) -> str | None:
        by_sender = self._olm.inbound_group_store[room].items()
        return next((sender for sender, sessions in by_sender if session in sessions), None)

    async def _reachable_devices(self, members: list[str]) -> set[tuple[str, str]]:
        """Those with an Olm session. One that had no key to open it with is tried again later."""
        devices, now = await self.devices(members), time.monotonic()
        due = [d for d in self._without_session(members) if self._claim_again_at.get(d, 0) <= now]
        wanted = defaultdict(list)
        for user, device in due:
            wanted[user].append(device)
        await self._claim(wanted)
        self._claim_again_at.update(dict.fromkeys(due, now + ASK_AGAIN_S))
        return devices - self._without_session(members)

    def _without_session(self, users: list[str]) -> set[tuple[str, str]]:
        missing = self._olm.get_missing_sessions(users)
        return {(user, device) for user, devices in missing.items() for device in devices}

    def _key_is_spent(self, room: str, rules: Json) -> bool:
        """A room can shorten the usual week and hundred messages."""
        session = self._olm.outbound_group_sessions[room]
        age_ms = (datetime.now() - session.creation_time).total_seconds() * 1000
        used = {"rotation_period_ms": age_ms, "rotation_period_msgs": session.message_count}
        over = any(isinstance(rules.get(rule), int) and used[rule] >= rules[rule] for rule in used)
        return over or self._olm.should_share_group_session(room)

    async def _learn_devices(self, user: str, devices: Json) -> None:
        """A few at a time, since each has a signature to check. nio deletes those not named."""
        listed = [*devices.items()][:_DEVICES_MAX]
        unread: Json = {id: {} for id, _ in listed}
        for at in range(0, len(listed) or 1, _DEVICES_AT_ONCE):
            some = unread | dict(listed[at : at + _DEVICES_AT_ONCE])
            await self._take(KeysQueryResponse({user: some}, {}), user)

    async def _take(self, keys: KeysQueryResponse | KeysClaimResponse, user: str) -> None:
        try:
            self._olm.handle_response(keys)
        except Exception as error:  # One member's malformed keys must not silence the room.
            log.warning("unreadable device keys", user=user, error=type(error).__name__)
        await asyncio.sleep(0)

    async def _share_new_key(self, room: str, members: list[str]) -> None:
        self._olm.create_outbound_group_session(room)
        for _, body in self._olm.share_group_session_parallel(room, members, True):
            await self._to_devices(body)
        self._olm.outbound_group_sessions[room].shared = True

    async def _claim(self, devices: dict[str, list[str]]) -> None:
        if not devices:
            return
        found = await self._server.call(Api.keys_claim(NO_TOKEN, devices))
        for user, keys in found.get("one_time_keys", {}).items():
            for device, key in keys.items():
                await self._take(KeysClaimResponse({user: {device: key}}, {}), user)

    async def _to_devices(self, body: Json) -> None:
        await self._server.call(Api.to_device(NO_TOKEN, ENCRYPTED, body, secrets.token_hex(16)))


def _relation(content: Json) -> Json:
    return {key: content[key] for key in ["m.relates_to"] if key in content}


def decrypt_file(data: bytes, described: Json) -> bytes:
    try:
        key, sha256 = described["key"]["k"], described["hashes"]["sha256"]
        return bytes(decrypt_attachment(data, key, sha256, described["iv"]))
    except (EncryptionError, LookupError, TypeError, ValueError, AttributeError):
        raise Refused("undecryptable", "the file does not match its key") from None
