"""What can happen. An event holds facts only; people's text goes in its erasable body."""

# With no list of names here, a new event is one declaration in one of these files.
# ruff: noqa: F403
from genie_agent.root.ledger.events.base import *
from genie_agent.root.ledger.events.learning import *
from genie_agent.root.ledger.events.messages import *
from genie_agent.root.ledger.events.turns import *
from genie_agent.root.ledger.events.upkeep import *
from genie_agent.root.ledger.events.waits import *
