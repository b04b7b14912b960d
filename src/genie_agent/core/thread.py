"""A thread's state and every way in which it can change."""

from dataclasses import dataclass, replace
from urllib.parse import quote

from genie_agent.core.trust import PUBLIC, TRUSTED, Tier, lowest


@dataclass(frozen=True)
class Thread:
    id: str
    channel: str
    asker: str
    tier: Tier
    # Opened by the owner at the terminal, speaking as nobody else.
    console: bool = False
    # In Matrix: the room's id, its entry in the settings, and the event that the thread hangs on.
    room: str | None = None
    room_entry: str | None = None
    anchor: str | None = None
    asked: bool = False
    closed: bool = False
    # The ledger position of the latest fall from trusted to public. It is never cleared.
    fell_at: int | None = None

    @property
    def trusted(self) -> bool:
        return self.tier == TRUSTED

    @property
    def expert_tier(self) -> Tier:
        """After one fall it is the public expert for good, whatever `!trust` does."""
        return TRUSTED if self.trusted and self.fell_at is None else PUBLIC

    @property
    def link(self) -> str | None:
        if not (self.room and self.anchor):
            return None
        return f"https://matrix.to/#/{quote(self.room, safe='')}/{quote(self.anchor, safe='')}"

    def entered_by(self, tier: str, position: int) -> "Thread":
        """The state after text of `tier` has entered."""
        if self.trusted and lowest(tier) == PUBLIC:
            return replace(self, tier=PUBLIC, fell_at=position)
        return self

    def asked_in(self, sender: str) -> "Thread":
        """A control or a declined message can open a thread, but only a question owns it."""
        return replace(self, closed=False, asked=True, asker=self.asker if self.asked else sender)

    def controlled(self, control: str) -> "Thread":
        """The state after a control that its sender was allowed to use."""
        if control == "trust":
            return replace(self, tier=TRUSTED)
        return replace(self, closed=True) if control == "done" else self

    def still_sees(self, position: int) -> bool:
        """Whether unposted material from `position` may be used. A fall puts it out of reach."""
        return self.fell_at is None or position >= self.fell_at
