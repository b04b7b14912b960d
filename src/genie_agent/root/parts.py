"""The long-lived parts of root that turns and tools draw on."""

from dataclasses import dataclass, field

from genie_agent.config.schema import Config
from genie_agent.core.overlay import Overlay
from genie_agent.core.redactor import Redactor
from genie_agent.core.trust import Tier
from genie_agent.llm.client import ModelClient
from genie_agent.readers.runner import Readers
from genie_agent.root.activity import Activity
from genie_agent.root.archive.archivist import Archivist
from genie_agent.root.evaluation.evaluator import Evaluator
from genie_agent.root.guard import Guard
from genie_agent.root.ledger.store import Ledger
from genie_agent.root.library import Library
from genie_agent.root.repositories import Repositories
from genie_agent.root.rooms.link import RoomLink
from genie_agent.root.trees import TreeStore
from genie_agent.root.web.clients import WebClients
from genie_agent.root.workers import Workers
from genie_agent.sandbox.addresses import AddressFilter
from genie_agent.sandbox.host import Sandbox
from genie_agent.wire.client import Client


@dataclass
class Parts:
    # A reload replaces it, so read people, rooms and notes from here at each use.
    config: Config
    redactor: Redactor
    ledger: Ledger
    activity: Activity
    guard: Guard
    model: ModelClient
    sandbox: Sandbox
    workers: Workers
    evaluator: Evaluator
    repositories: Repositories
    readers: Readers
    trees: TreeStore
    archivist: Archivist
    library: Library
    rooms: RoomLink
    dispatchers: dict[Tier, Client]
    web: WebClients
    addresses: AddressFilter
    # The governor's changes. Each new one replaces it.
    overlay: Overlay = field(default_factory=Overlay)

    def window_start(self) -> float:
        """From when a sender's messages count towards their rate limit."""
        return self.ledger.clock() - self.config.limits.question_window_s
