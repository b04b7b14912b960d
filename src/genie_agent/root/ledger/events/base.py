"""What all events have in common."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from enum import Enum, auto
from typing import Any, ClassVar, Generic, Self, TypedDict, cast, get_args

from typing_extensions import TypeVar

# A body is stored as JSON, and is empty once erased. So its type is a TypedDict that is not total.
Body = Mapping[str, Any]
B_co = TypeVar("B_co", bound=Body, covariant=True, default=Body)

# Every event, by the name that it is stored under.
KINDS: dict[str, type["Event"]] = {}


class NoBody(TypedDict):
    pass


class Text(TypedDict, total=False):
    text: str


class Reason(TypedDict, total=False):
    reason: str


class Erased(Enum):
    """What an edit or a deletion does to a body. `!forget` and retention erase them all."""

    # Someone's own words: they go when that person takes them back.
    AS_MESSAGE = auto()
    # Made of the turn's message alone: it goes when that is edited or deleted.
    AS_READING = auto()
    # A `PostBody` goes when the turn's message is deleted. With an earlier one, its quotes go.
    AS_POST = auto()
    # It may repeat any earlier message, and goes with each.
    AS_DERIVED = auto()
    # It may come to hold a later message too, and goes with any of the thread's.
    AS_WORKTREE = auto()


@dataclass(frozen=True)
class Event(Generic[B_co]):
    """Declared as `class Name(Event[BodyType], stored_as="Name", erased=Erased.AS_…)`.

    With `NoBody` there is nothing to erase. A base class of events leaves the body's type open.
    """

    stored_as: ClassVar[str]
    erased: ClassVar[Erased | None]

    def __init_subclass__(cls, stored_as: str = "", erased: Erased | None = None) -> None:
        super().__init_subclass__()
        bases = vars(cls).get("__orig_bases__", ())
        body = next((body for base in bases for body in get_args(base)), None)
        if isinstance(body, TypeVar) and not stored_as:
            return
        if body is None:
            raise TypeError(f"{cls.__name__} must name its body's type, or NoBody")
        if (body is NoBody) != (erased is None):
            raise TypeError(f"{cls.__name__} must say how it is `erased`, if it has a body")
        if not stored_as or stored_as in KINDS:
            raise TypeError(f"{cls.__name__} must be `stored_as` a name of its own")
        cls.stored_as, cls.erased = stored_as, erased
        KINDS[stored_as] = cls


B = TypeVar("B", bound=Body)
E_co = TypeVar("E_co", bound=Event, covariant=True)


@dataclass(frozen=True)
class Record(Generic[E_co]):
    position: int
    at: float
    thread: str
    turn: int | None
    event: E_co
    stored_body: Body

    @property
    def body(self: "Record[Event[B]]") -> B:
        """Empty if the event has none, or if it was erased."""
        return cast(B, self.stored_body)

    def with_body(self, body: Body) -> Self:
        return replace(self, stored_body=body)

    def body_of(self, _event: Event[B]) -> B:
        """The body, for a reader that has just found out which kind the event is."""
        return cast(B, self.stored_body)

    def as_json(self) -> dict[str, Any]:
        """As `genie log --json` and the archive have it."""
        return {
            "position": self.position,
            "at": datetime.fromtimestamp(self.at, UTC).isoformat(timespec="milliseconds"),
            "turn": self.turn,
            "event": self.event.stored_as,
            "facts": vars(self.event),
            "body": self.stored_body,
        }
