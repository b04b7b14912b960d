"""A person in Matrix, played by matrix-nio's own client, which shares no code with the channel."""

import asyncio
import io
import itertools
import tempfile

import nio

PASSWORD = "a pass phrase, with spaces "
PATIENCE_S = 60


def checked(response):
    assert not isinstance(response, nio.ErrorResponse), response
    return response


class User:
    def __init__(self, synapse, name, *, keys):
        self.name = synapse.unique(name)
        self._keys = keys
        self._syncs = itertools.count()
        self._folder = tempfile.TemporaryDirectory(prefix="genie-user-")
        config = nio.AsyncClientConfig(encryption_enabled=keys, store=nio.store.SqliteStore)
        self.client = nio.AsyncClient(synapse.url, store_path=self._folder.name, config=config)

    async def __aenter__(self):
        checked(await self.client.register(self.name, PASSWORD))
        self.id, self.token = self.client.user_id, self.client.access_token
        if self._keys:
            checked(await self.client.keys_upload())
        return self

    async def __aexit__(self, *_error):
        await self.client.close()
        self._folder.cleanup()

    async def sync(self, wait_ms=0):
        # Synapse caches a sync's reply by its parameters, so no two may have the same.
        timeline = {"limit": 20, "not_types": [f"none.{next(self._syncs)}"]}
        response = checked(await self.client.sync(wait_ms, {"room": {"timeline": timeline}}))
        if self.client.should_query_keys:
            checked(await self.client.keys_query())
        return response

    async def create_room(self, *, encrypted=False, public=True, **options):
        state = [nio.EnableEncryptionBuilder().as_dict()] if encrypted else []
        preset = nio.RoomPreset.public_chat if public else nio.RoomPreset.private_chat
        created = await self.client.room_create(preset=preset, initial_state=state, **options)
        return checked(created).room_id

    async def join(self, room):
        checked(await self.client.join(room))

    async def members(self, room):
        return {each.user_id for each in checked(await self.client.joined_members(room)).members}

    async def until_joined(self, room, user):
        async with asyncio.timeout(PATIENCE_S):
            while user not in await self.members(room):
                await asyncio.sleep(0.02)

    async def send(self, room, content, kind="m.room.message"):
        if self._keys:
            await self.sync()
        sent = await self.client.room_send(room, kind, content, ignore_unverified_devices=True)
        return checked(sent).event_id

    async def say(self, room, text, *, to=None, thread=None, **fields):
        content = {"msgtype": "m.text", "body": text, "m.mentions": {"user_ids": [to] * bool(to)}}
        if thread:
            content["m.relates_to"] = {"rel_type": "m.thread", "event_id": thread}
        return await self.send(room, content | fields)

    async def attach(self, room, name, data, *, caption=None, encrypted=False, **options):
        upload, keys = await self.client.upload(
            io.BytesIO(data), filename=name, encrypt=encrypted, filesize=len(data)
        )
        url = {"url": checked(upload).content_uri}
        where = {"file": keys | url} if encrypted else url
        return await self.say(
            room, caption or name, msgtype="m.file", filename=name, **where, **options
        )

    async def edit(self, room, event, text):
        fields = {
            "m.new_content": {"msgtype": "m.text", "body": text},
            "m.relates_to": {"rel_type": "m.replace", "event_id": event},
        }
        return await self.say(room, f"* {text}", **fields)

    async def react(self, room, event, emoji):
        relation = {"rel_type": "m.annotation", "event_id": event, "key": emoji}
        return await self.send(room, {"m.relates_to": relation}, "m.reaction")

    async def delete(self, room, event):
        checked(await self.client.room_redact(room, event))

    async def events_from(self, room, sender, kinds=("m.room.message", "m.room.encrypted")):
        """Oldest first, decrypted where this user has the key."""
        wanted = {"senders": [sender], "types": list(kinds)}
        page = checked(await self.client.room_messages(room, limit=500, message_filter=wanted))
        if self._keys:
            await self.sync()
        return [self._decrypted(event).source for event in reversed(page.chunk)]

    async def posts(self, room, sender, count):
        """The contents of the sender's messages, once there are at least `count`."""
        async with asyncio.timeout(PATIENCE_S):
            while len(found := await self.events_from(room, sender)) < count:
                await asyncio.sleep(0.05)
        return [event["content"] | {"id": event["event_id"]} for event in found]

    async def until_typing(self, room, users):
        async with asyncio.timeout(PATIENCE_S):
            await self.sync()
            while self.client.rooms[room].typing_users != users:
                await self.sync(1000)

    def _decrypted(self, event):
        is_sealed = self._keys and isinstance(event, nio.MegolmEvent)
        return (is_sealed and self.client.olm.decrypt_event(event)) or event
