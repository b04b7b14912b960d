"""Which past events a room shows to one of its members. The bot may see more than they do.

It goes by the room's state at each event, never by times, which a sender's server makes up.
"""

import json
from collections.abc import Awaitable, Callable

from nio.api import Api

from genie_agent.matrix.api import NO_TOKEN, Homeserver, Json, MatrixError
from genie_agent.matrix.events import part

_RULE, _MEMBER, _CREATE = "m.room.history_visibility", "m.room.member", "m.room.create"
# What counts where the server does not tell.
_STRICTEST = {"content": {"history_visibility": "joined"}}


async def visible(server: Homeserver, room: str, reader: str, events: list[str]) -> set[str]:
    """`events` are in the room's order."""

    async def state_at(event: str, **only: object) -> dict[tuple[str, str], Json]:
        request = Api.room_context(NO_TOKEN, room, event)
        try:
            found = await server.call(request, limit=0, filter=json.dumps(only))
        except MatrixError as error:
            if error.passing:
                raise
            return {}
        return {(each["type"], each["state_key"]): each for each in found.get("state", [])}

    async def rule_at(event: str) -> Json:
        state = await state_at(event, types=[_RULE, _CREATE], lazy_load_members=True)
        return state.get((_RULE, ""), {} if (_CREATE, "") in state else _STRICTEST)

    async def membership_at(event: str) -> Json:
        # A join is sent by the one who joins, and the room's other members stay out of the reply.
        state = await state_at(event, types=[_MEMBER], senders=[reader])
        return state.get((_MEMBER, reader), {})

    closed = [
        event
        for event, rule in (await _at_each(rule_at, events)).items()
        if part(rule, "content").get("history_visibility") in ("joined", "invited")
    ]
    hidden = {
        event
        for event, member in (await _at_each(membership_at, closed)).items()
        if part(member, "content").get("membership") != "join"
    }
    return set(events) - hidden


async def _at_each(ask: Callable[[str], Awaitable[Json]], events: list[str]) -> dict[str, Json]:
    """A state event that holds at two events holds between them, so few need asking."""
    found = {event: await ask(event) for event in {*events[:1], *events[-1:]}}
    spans = [events] if events else []
    for span in spans:
        first, last, middle = found[span[0]], found[span[-1]], len(span) // 2
        if first.get("event_id") == last.get("event_id"):
            found |= dict.fromkeys(span[1:-1], first or last)
        elif len(span) > 2:
            found[span[middle]] = await ask(span[middle])
            spans += [span[: middle + 1], span[middle:]]
    return {event: found[event] for event in events}
