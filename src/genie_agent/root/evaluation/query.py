"""What to evaluate in a worktree, and for whom."""

from collections.abc import Callable
from dataclasses import dataclass, field, fields

from genie_agent.core.clues import Clues
from genie_agent.wire.post import EvalEvidence


@dataclass(frozen=True)
class Query:
    # With none of the next four, the asker's words choose.
    attribute: str = ""
    # Evaluated as a file at the top of the worktree, so it can import the others.
    expression: str = ""
    # `nix flake check`, less the builds.
    check: bool = False
    # A file to evaluate in place of the flake, and its role.
    file: str = ""
    called_as: str = ""
    apply: str = ""
    stub_secrets: bool = False
    # Allows import-from-derivation. Only root's clamp may set it.
    trusted: bool = False
    # Where these two are empty, the asker's words choose them too.
    system: str = ""
    release: str = ""
    # An input to pin anew, whatever the lock says.
    update: str = ""

    @classmethod
    def of(cls, evidence: EvalEvidence) -> "Query":
        """The same thing again."""
        return cls(**{each.name: getattr(evidence, each.name) for each in fields(cls)})


@dataclass(frozen=True)
class Asker:
    sender: str = ""
    clues: Clues = field(default_factory=Clues)
    # Raises unless the evaluation is allowed. It is called after every wait.
    check_rights: Callable[[], None] = lambda: None
    # If not, only the registry and what is cached can be used.
    may_fetch: bool = True
    on_long_wait: Callable[[], None] = lambda: None


NOBODY = Asker()
