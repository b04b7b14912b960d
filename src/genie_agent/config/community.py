"""The settings about people, rooms and notes."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from genie_agent.config.budget import RoomBudget
from genie_agent.config.values import Count, FilePath, Mxid, Section, Url, lower_case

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
    ids: Annotated[list[Mxid], Field(min_length=1)]
    tier: Tier | None = None
    questions: Count | None = None
    blocked: bool = False
    tools: list[str] | None = None


class Bank(Section):
    folder: FilePath
    scope: Tier = "trusted"


class Room(Section):
    admission: Tier | None = None
    banks: list[str] | None = None
    budget: RoomBudget = RoomBudget()
    voice: Annotated[str, Field(max_length=1000)] = ""


class Matrix(Section):
    homeserver: Url
    user_id: Mxid
    token_file: FilePath
    rooms: list[RoomEntry] = Field(default_factory=list)
    admission: Tier = "trusted"
    room: dict[str, Room] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _rooms_are_listed(self) -> Self:
        if unlisted := [entry for entry in self.room if entry not in self.rooms]:
            raise ValueError(f'add "{unlisted[0]}" to matrix.rooms, or remove its table')
        return self

    def admission_in(self, entry: str | None) -> Tier:
        """Direct chats, which have no entry, are for trusted senders only."""
        if entry not in self.rooms:
            return "trusted"
        return self.room.get(entry, Room()).admission or self.admission

    @property
    def admits_public(self) -> bool:
        return any(self.admission_in(entry) == "public" for entry in self.rooms)
