"""Between root and genie-matrix. The channel reports and carries out; root decides."""

from typing import Annotated, Literal

from pydantic import Field

from genie_agent.wire.envelope import Body, Name, Shape
from genie_agent.wire.post import Post

# How far from a question its sender's other messages may lie, and still belong to it.
WORDS_APART_S = 30
FILES_APART_S = 180
# After this long without a question, a conversation outside a thread is over.
REST_S = 3600

# Outside "thread", Genie opens no thread of its own. Bridges drop notices, so they get plain text.
Style = Literal["thread", "direct", "bridged"]


class Room(Shape):
    id: Name
    entry: Name | None = Field(description="Its entry in matrix.rooms; null for a direct chat")


class Attachment(Shape):
    name: Name
    is_image: bool = False


class ChatMessage(Shape):
    """One message, decrypted, less any reply fallback and leading address to the bot."""

    event: Name
    sender: Name
    text: str
    attachment: Attachment | None = None
    speaker: Name | None = Field(default=None, description="The name in a relayed `<name> text`")
    edit: Name | None = Field(
        default=None, description="In history, the edit that gave it its text"
    )

    @property
    def is_material(self) -> bool:
        """A file or a paste, which takes longer to fetch than words take to type."""
        return self.attachment is not None or "```" in self.text or self.text.count("\n") > 3

    @property
    def reach_s(self) -> int:
        return FILES_APART_S if self.is_material else WORDS_APART_S


# From the channel to root. Each has its event's id as the key, and is answered with `done`.
# The failure code `busy` means that root is still at it, and the rest of its thread should wait.


class RoomMessage(Body):
    """Sent for each message that addresses the bot, is in a thread, is a reply, or may go on
    with its sender's last question."""

    kind = "room_message"
    keyed = True
    room: Room
    line: ChatMessage
    addressed: bool = Field(description="It mentions the bot, or is in a direct chat")
    thread_root: Name | None = None
    replies_to: Name | None = None
    before: list[ChatMessage] = Field(
        default_factory=list, description="What its sender wrote just before, oldest first"
    )


class RoomEdit(Body):
    kind = "room_edit"
    keyed = True
    room: Room
    sender: Name
    target: Name
    text: str
    speaker: Name | None = None


class RoomReaction(Body):
    kind = "room_reaction"
    keyed = True
    room: Room
    sender: Name
    target: Name
    emoji: Annotated[str, Field(max_length=32)]


class RoomDeletion(Body):
    kind = "room_deletion"
    keyed = True
    room: Room
    target: Name


# From root to the channel. The failure code `retry` means that asking again later may work.


class Deliver(Body):
    """Posts in a thread. However often a key comes, the room sees the post once."""

    kind = "deliver"
    keyed = True
    room: Name
    thread_root: Name
    in_reply_to: Name
    post: Post
    hint: str = Field(default="", description="A closing line in small print")
    style: Style = "thread"
    addressee: Name | None = Field(default=None, description="Whom a relay spoke for")


class ShowProgress(Body):
    """Step 0 posts a line, and each later step with its key edits that line."""

    kind = "show_progress"
    keyed = True
    room: Name
    thread_root: Name
    in_reply_to: Name
    style: Style
    text: str
    step: int


class TellOwner(Body):
    """Notifies the owner in a direct chat, which is opened if need be. Once for each key."""

    kind = "tell_owner"
    keyed = True
    text: str
    room: Name | None = Field(description="With `event`, what the post links to")
    event: Name | None


class Delivered(Body):
    kind = "delivered"
    events: list[Name]


class MarkSeen(Body):
    """Reacts to the event, once."""

    kind = "mark_seen"
    room: Name
    event: Name
    emoji: str = "👀"


class SetTyping(Body):
    """It lapses after 30 s unless it is set again."""

    kind = "set_typing"
    room: Name
    typing: bool


class ReadRoom(Body):
    kind = "read_room"
    room: Name
    reader: Name = Field(description="What the room hides from them is left out")
    what: Literal["recent", "event", "thread"]
    event: Name | None = None
    limit: Annotated[int, Field(ge=1, le=500)] = 20


class RoomLines(Body):
    """The latest, oldest first, as last edited, without deleted ones and the bot's own."""

    kind = "room_lines"
    lines: list[ChatMessage]


class Download(Body):
    """Fails with `too_large` past `size_max`, without fetching more than that."""

    kind = "download"
    room: Name
    event: Name
    size_max: int


class Downloaded(Body):
    kind = "downloaded"
    base64: str


class ReadHealth(Body):
    kind = "read_health"


class Health(Body):
    kind = "health"
    syncing: bool
    rooms: int
    undecryptable: int
