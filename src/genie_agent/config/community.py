"""The settings about people, rooms and notes."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from genie_agent.config.budget import RoomBudget
from genie_agent.config.values import (
    Count,
    FilePath,
    Mxid,
    MxidOrGlob,
    Seconds,
    Section,
    Url,
    lower_case,
)
from genie_agent.core import blocks, relayed
from genie_agent.core.blocks import is_glob

BUNDLED_BANK = "nix"
LEARNED_BANKS: dict[Literal["trusted", "public"], str] = {
    "public": "learned",
    "trusted": "learned-trusted",
}
# How the name of each bank from `genie notes add` starts.
DOCUMENT_BANKS = "docs/"

Tier = Annotated[Literal["trusted", "public"], BeforeValidator(lower_case)]


def is_roots_bank(name: str) -> bool:
    """Whether root keeps it, so that it has no table in the settings."""
    return name in (BUNDLED_BANK, *LEARNED_BANKS.values()) or name.startswith(DOCUMENT_BANKS)


def _room(text: str) -> str:
    # From room version 12 on, an id has no server part.
    if " " in text or not (text.startswith("!") or (text.startswith("#") and ":" in text)):
        raise ValueError('write a room alias or id, such as "#nix:example.org"')
    return text


RoomEntry = Annotated[str, AfterValidator(_room)]


class Person(Section):
    ids: Annotated[list[MxidOrGlob], Field(min_length=1)]
    """The person's Matrix ids. With `blocked`, letter case is ignored, and globs such as
    `"@*:example.org"` cover everyone who is not trusted."""
    tier: Tier | None = None
    """The person's trust. Default: `"trusted"` if an id is in `owner_mxid` or `trusted_mxids`, else
    `"public"`."""
    questions: Count | None = None
    """Bounds the person's questions in each window. Three times as many controls are allowed.
    Default: `limits.public_questions`; trusted: no limit."""
    blocked: bool = False
    """Nothing that they write is answered or read."""
    tools: list[str] | None = None
    """The tools that tier 1 may use for their questions. Default: all."""

    @model_validator(mode="after")
    def _globs_only_block(self) -> Self:
        if not self.blocked and any(map(is_glob, self.ids)):
            raise ValueError("a glob in ids works only with blocked = true; list each id")
        return self


class Bank(Section):
    folder: FilePath
    """A folder of Markdown notes."""
    scope: Tier = "trusted"
    """`"public"` lets public threads recall it too."""


class Room(Section):
    admission: Tier | None = None
    """Who is answered there. Default: `matrix.admission`."""
    banks: list[str] | None = None
    """The note banks searched there. The bundled one is `"nix"`; [others](learning.md) are
    `"learned"`, `"learned-trusted"` and `"docs/NAME"`. Default: all."""
    budget: RoomBudget = RoomBudget()
    """The room's own [budgets](budgets.md)."""
    voice: Annotated[str, Field(max_length=1000)] = ""
    """Tone and length, given to the model as instructions."""


class Matrix(Section):
    user_id: Mxid
    """The account's id."""
    homeserver: Url | None = None
    """Its client API. Without this, Genie finds it from `user_id`."""
    token_file: FilePath
    """Its access token. `genie matrix login` writes it."""
    ca_file: FilePath | None = None
    """Certificate authorities to trust beside the system's, in PEM."""
    rooms: list[RoomEntry] = Field(default_factory=list)
    """Ids or aliases to join."""
    admission: Tier = "trusted"
    """`"public"` answers anyone. It is refused without a jail, or with the fallback model as
    guard."""
    pause_s: Annotated[float, Field(ge=0, le=30)] = 1.5
    """How long a question without code waits for its sender's next message. With 0, words that
    follow are a question of their own."""
    progress_after_s: Seconds = 15
    """How long a turn runs before a line in the room says what Genie is doing."""
    relays: list[Mxid] = Field(default_factory=list)
    """[Bridges'](bridges.md) accounts that speak for many, as `<name> text`."""
    puppets: list[MxidOrGlob] = Field(default_factory=list)
    """Globs for the accounts that bridges make for people, such as `"@irc_*:example.org"`."""
    room: dict[str, Room] = Field(default_factory=dict)
    """Settings for one room. NAME is its entry in `matrix.rooms`, in quotes."""

    @model_validator(mode="after")
    def _rooms_are_listed(self) -> Self:
        if unlisted := [entry for entry in self.room if entry not in self.rooms]:
            raise ValueError(f'add "{unlisted[0]}" to matrix.rooms, or remove its table')
        return self

    def is_bridged(self, sender: str) -> bool:
        account = relayed.account_of(sender)
        globs = map(str.lower, self.puppets)
        return account in self.relays or bool(blocks.matching(globs, [account], trusted=False))

    @property
    def server(self) -> str:
        """What to call the homeserver in messages."""
        return self.homeserver or self.user_id.partition(":")[2]

    def admission_in(self, entry: str | None) -> Tier:
        """Direct chats, which have no entry, are for trusted senders only."""
        if entry not in self.rooms:
            return "trusted"
        return self.room.get(entry, Room()).admission or self.admission

    @property
    def admits_public(self) -> bool:
        return any(self.admission_in(entry) == "public" for entry in self.rooms)
