"""A person in Matrix, played by matrix-js-sdk with its Rust crypto, as in Element Web.

They are cross-signed. A `strict` one exchanges keys only with devices that their owner has signed.
"""

import asyncio
import base64
import json
import tempfile
from pathlib import Path

from support.matrix_user import PASSWORD, PATIENCE_S

_CACHE = (Path(__file__).parents[2] / ".cache").resolve()
_NODE, _SDK = _CACHE / "node/bin/node", _CACHE / "matrix-js-sdk"
# The key may be a moment behind its message.
_KEY_IS_MISSING = "MEGOLM_UNKNOWN_INBOUND_SESSION_ID"


class JsUser:
    def __init__(self, synapse, name, *, strict=True):
        self._account = {"url": synapse.url, "name": synapse.unique(name), "strict": strict}

    async def __aenter__(self):
        assert _NODE.exists(), "Node is not installed; scripts/test installs it"
        self._log = tempfile.TemporaryFile("w+")  # noqa: SIM115
        self._process = await asyncio.create_subprocess_exec(
            # Optimising the WebAssembly takes longer than any test runs it.
            *(_NODE, "--liftoff-only", Path(__file__).with_suffix(".mjs"), _SDK),
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            stderr=self._log,
            env={},
            limit=2**24,
        )
        login = await self._do("register", password=PASSWORD, **self._account)
        self.id, self.token = login["userId"], login["accessToken"]
        return self

    async def __aexit__(self, *_error):
        self._process.kill()
        await self._process.communicate()
        self._log.close()

    async def set_up_recovery(self):
        """Returns the recovery key."""
        return await self._do("set_up_recovery")

    async def create_room(self, *, encrypted=False):
        return await self._do("create_room", encrypted=encrypted)

    async def join(self, room):
        await self._do("join", room=room)

    async def until_joined(self, room, user):
        await self._do("until_joined", room=room, user=user)

    async def until_signed(self, user, device):
        """Until this client has seen that the user's identity signs the device."""
        await self._do("until_signed", user=user, device=device)

    async def identity_changed(self, user):
        """Whether the client would warn that the user's identity was reset."""
        return await self._do("identity_changed", user=user)

    async def send(self, room, content, kind="m.room.message"):
        return await self._do("send", room=room, kind=kind, content=content)

    async def say(self, room, text, *, to=None, thread=None, **fields):
        mentions = {"user_ids": [to]} if to else {}
        content = {"msgtype": "m.text", "body": text, "m.mentions": mentions}
        if thread:
            content["m.relates_to"] = {"rel_type": "m.thread", "event_id": thread}
        return await self.send(room, content | fields)

    async def attach(self, room, name, data, *, caption=None, msgtype="m.file", **options):
        """Encrypted if the room is."""
        where = await self._do("upload", room=room, data=base64.b64encode(data).decode())
        described = {"msgtype": msgtype, "filename": name, "info": {"size": len(data)}}
        return await self.say(room, caption or name, **described | where | options)

    async def react(self, room, event, emoji):
        relation = {"rel_type": "m.annotation", "event_id": event, "key": emoji}
        return await self.send(room, {"m.relates_to": relation}, "m.reaction")

    async def new_room_key(self, room):
        await self._do("new_room_key", room=room)

    async def posts(self, room, sender, count, kinds=("m.room.message", "m.room.encrypted")):
        """The sender's contents, oldest first, once there are at least `count`.

        Each also has its `id`, why it is not shown (`failure`) and why it has a `shield`, or None.
        """
        async with asyncio.timeout(PATIENCE_S):
            while True:
                found = await self._do("events_from", room=room, sender=sender, kinds=kinds)
                if len(found) >= count and all(x["failure"] != _KEY_IS_MISSING for x in found):
                    return found
                await asyncio.sleep(0.1)

    async def _do(self, action, **request):
        self._process.stdin.write(json.dumps({"action": action, **request}).encode() + b"\n")
        line = await asyncio.wait_for(self._process.stdout.readline(), PATIENCE_S)
        if not line:
            self._log.seek(0)
            raise AssertionError(self._log.read()[-2000:])
        reply = json.loads(line)
        assert "error" not in reply, reply["error"]
        return reply["result"]
