"""People send a question in pieces, and name the bot in only one. This finds the others."""

import json
import math
from functools import partial

from genie_agent.matrix import events, wording
from genie_agent.matrix.api import Json
from genie_agent.matrix.crashes import Crashes
from genie_agent.matrix.encryption import Encryption
from genie_agent.matrix.events import part
from genie_agent.matrix.state import State
from genie_agent.matrix.timeline import Timeline
from genie_agent.matrix.wording import Me
from genie_agent.wire.matrix import FILES_APART_S, REST_S, ChatMessage, RoomMessage

_ASKERS_KEPT = 200
_LINES_BEFORE = 4


class Bursts:
    """Times are compared only among one sender's events, so no server's clock matters."""

    def __init__(
        self, state: State, timeline: Timeline, encryption: Encryption, crashes: Crashes
    ) -> None:
        self._state = state
        self._timeline = timeline
        self._encryption = encryption
        self._crashes = crashes
        # When each sender last addressed the bot in a room, the latest last.
        self._asked: dict[str, float] = json.loads(state.get("askers") or "{}")

    def asked_s(self, room: str, event: Json) -> float:
        """How long before the event its sender addressed the bot."""
        since = _time(event) - self._asked.get(f"{room} {event['sender']}", -math.inf)
        return since if 0 <= since <= REST_S else math.inf

    async def with_lead_in(self, message: RoomMessage, event: Json, me: Me) -> RoomMessage:
        """Takes note of a question in the room itself, and adds what led up to it."""
        room = message.room
        if not message.addressed or message.thread_root or room.entry is None:
            return message
        self._asked.pop(who := f"{room.id} {event['sender']}", None)
        self._asked = dict([*self._asked.items(), (who, _time(event))][-_ASKERS_KEPT:])
        self._state.set("askers", json.dumps(self._asked))
        before: list[ChatMessage] = []
        at = _time(event)
        for earlier in await self._timeline.sent_before(room.id, event):
            if at - _time(earlier) > FILES_APART_S or len(before) == _LINES_BEFORE:
                break
            clear = self._encryption.decrypt(room.id, earlier)
            if not clear or _is_placed(clear, me):
                continue
            read = partial(events.report, clear, room, me, 0)
            found = self._crashes.reading(earlier["event_id"], read)
            if not isinstance(found, RoomMessage) or found.line.speaker != message.line.speaker:
                continue
            if found.addressed:
                break
            line = self._timeline.line(room.id, earlier, me)
            if line and at - _time(earlier) <= line.reach_s:
                before.insert(0, line)
                at = _time(earlier)
        return message.model_copy(update={"before": before})


def _is_placed(event: Json, me: Me) -> bool:
    """Whether it belongs to another conversation."""
    content = part(event, "content")
    return bool(part(content, "m.relates_to")) or wording.is_for_others(content, me)


def _time(event: Json) -> float:
    return float(event["origin_server_ts"]) / 1000
