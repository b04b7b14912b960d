"""Reads decrypted events. Anyone can send anything, so no field's type is taken for granted.

nio reads messages and reactions. It knows nothing of threads, edits, mentions and captions, nor of
deletions as rooms have them from version 11 on.
"""

import logging
import math
from typing import Any

from nio.events import room_events as nio
from pydantic import ValidationError

from genie_agent.core.text import encodable
from genie_agent.matrix import wording
from genie_agent.matrix.api import Json
from genie_agent.matrix.wording import Me
from genie_agent.wire.matrix import (
    REST_S,
    Attachment,
    ChatMessage,
    Room,
    RoomDeletion,
    RoomEdit,
    RoomMessage,
    RoomReaction,
)

Report = RoomMessage | RoomEdit | RoomReaction | RoomDeletion

MESSAGE = "m.room.message"
ENCRYPTED = "m.room.encrypted"

# nio logs whole events, decrypted ones too.
logging.getLogger("nio").setLevel(logging.CRITICAL + 1)

_FILES = (nio.RoomMessageMedia, nio.RoomEncryptedMedia)
_SPEECH = (nio.RoomMessageText, nio.RoomMessageEmote, *_FILES)
_NAME_LENGTH = 255


def part(value: Any, *keys: str) -> Json:
    """The object at that path, or an empty one."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, dict) else {}


def report(event: Json, room: Room, me: Me, asked_s: float = math.inf) -> Report | None:
    """What root should hear of the event. Its sender addressed the bot `asked_s` before it."""
    if event["sender"] == me.id or "state_key" in event:
        return None
    try:
        return _report(event, room, me, asked_s)
    except ValidationError:
        return None


def line(event: Json, edit: Json | None, me: Me) -> ChatMessage | None:
    """The event as a line of history, with `edit` applied if its own sender made it."""
    content, relation = part(event, "content"), part(event, "content", "m.relates_to")
    if event["type"] != MESSAGE or event["sender"] == me.id or "state_key" in event:
        return None
    if relation.get("rel_type") == "m.replace":
        return None
    is_reply = "m.in_reply_to" in relation
    edited_in = None
    if edit and _replaces(edit, event):
        content, edited_in = part(edit, "content", "m.new_content"), _event_id(edit)
    if not isinstance(message := _parsed(event, content), (*_SPEECH, nio.RoomMessageNotice)):
        return None
    return _line(message, me, is_reply=is_reply)[0].model_copy(update={"edit": edited_in})


def related(event: Json) -> str | None:
    """The event that this one follows up, changes or deletes. Encryption does not hide it."""
    if event["type"] == "m.room.redaction":
        return _deleted(event)
    relation = part(event, "content", "m.relates_to")
    return _event_id(relation) or _event_id(part(relation, "m.in_reply_to"))


def names_one_target(deletion: Json) -> bool:
    """The room's version decides which of the two fields the server has checked."""
    return bool(deletion.get("redacts") == part(deletion, "content").get("redacts"))


def asked_by_edit(original: Json, edit: Json, room: Room, me: Me) -> RoomMessage | None:
    """The message as edited, if root has not heard of it before and now should."""
    relation = part(original, "content", "m.relates_to")
    if report(original, room, me) or not _replaces(edit, original):
        return None
    content = part(edit, "content", "m.new_content") | {"m.relates_to": relation}
    edited = report(original | {"content": content}, room, me)
    return edited if isinstance(edited, RoomMessage) else None


def is_own_join(event: Json, user: str) -> bool:
    """A change of name or picture is a `join` event too, but follows another."""
    return (
        event["type"] == "m.room.member"
        and event.get("state_key") == user
        and part(event, "content").get("membership") == "join"
        and part(event, "unsigned", "prev_content").get("membership") != "join"
    )


def _report(event: Json, room: Room, me: Me, asked_s: float) -> Report | None:
    content, relation = part(event, "content"), part(event, "content", "m.relates_to")
    target, kind, sender = _event_id(relation), relation.get("rel_type"), event["sender"]
    if event["type"] == "m.room.redaction":
        deleted = _deleted(event)
        return RoomDeletion(room=room, target=deleted) if deleted else None
    if event["type"] == "m.reaction":
        if not (target and isinstance(reaction := _parsed(event, content), nio.ReactionEvent)):
            return None
        return RoomReaction(room=room, sender=sender, target=target, emoji=encodable(reaction.key))
    if event["type"] != MESSAGE:
        return None
    if kind == "m.replace":
        if not (
            target and isinstance(new := _parsed(event, part(content, "m.new_content")), _SPEECH)
        ):
            return None
        said, _ = _line(new, me, is_reply=False)
        return RoomEdit(
            room=room, sender=sender, target=target, text=said.text, speaker=said.speaker
        )
    thread_root = target if kind == "m.thread" else None
    # In a thread, clients also name the latest event, for those that cannot show threads.
    falls_back = thread_root and relation.get("is_falling_back") is True
    replies_to = None if falls_back else _event_id(part(relation, "m.in_reply_to"))
    may_go_on = asked_s <= REST_S and not wording.is_for_others(content, me)
    is_placed = room.entry is None or thread_root or replies_to
    if not (is_placed or may_go_on or wording.may_address(content, me)):
        return None
    if not isinstance(message := _parsed(event, content), _SPEECH):
        return None
    said, mentioned = _line(message, me, is_reply="m.in_reply_to" in relation)
    addressed = mentioned or room.entry is None
    goes_on = may_go_on and (asked_s <= said.reach_s or said.text.startswith("!"))
    if not (addressed or is_placed or goes_on):
        return None
    return RoomMessage(
        room=room, line=said, addressed=addressed, thread_root=thread_root, replies_to=replies_to
    )


def _parsed(event: Json, content: Json) -> Any:
    """The event with that content. Some bridges send null for what they mean to leave out."""
    given = {key: value for key, value in content.items() if value is not None}
    source = event | {"content": given, "unsigned": {}, "origin_server_ts": 0}
    return (nio.Event.parse_decrypted_event if "file" in given else nio.Event.parse_event)(source)


def _line(message: Any, me: Me, *, is_reply: bool) -> tuple[ChatMessage, bool]:
    content, body, attachment = message.source["content"], message.body, None
    if isinstance(message, _FILES):
        name = content.get("filename") or body
        body = "" if name == body else body  # It is a caption only if it differs from the name.
        name = encodable(name)[-_NAME_LENGTH:] if isinstance(name, str) else ""
        attachment = Attachment(name=name or "file", is_image=content["msgtype"] == "m.image")
    text, mentioned, speaker = wording.read(body, content, me, is_reply=is_reply)
    said = ChatMessage(
        event=message.event_id,
        sender=message.sender,
        text=text,
        attachment=attachment,
        speaker=speaker,
    )
    return said, mentioned


def _replaces(edit: Json, event: Json) -> bool:
    relation = part(edit, "content", "m.relates_to")
    return (
        (edit.get("sender"), edit.get("type")) == (event["sender"], event["type"])
        and (relation.get("rel_type"), _event_id(relation)) == ("m.replace", event["event_id"])
        and bool(part(event, "content"))
        and bool(part(edit, "content", "m.new_content"))
    )


def _deleted(deletion: Json) -> str | None:
    return _event_id(deletion, "redacts") or _event_id(part(deletion, "content"), "redacts")


def _event_id(holder: Json, key: str = "event_id") -> str | None:
    id = holder.get(key)
    valid = isinstance(id, str) and id.startswith("$") and id.isascii() and len(id) <= 255
    return id if valid else None
