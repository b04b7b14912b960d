"""The note banks that this installation has, and who may read each."""

from collections.abc import Collection

from genie_agent.core.trust import PUBLIC, Tier
from genie_agent.root.notes import BUNDLED, NoteIndex
from genie_agent.wire.post import NoteEvidence


class Library:
    def __init__(self) -> None:
        self.scopes: dict[str, Tier] = {"nix": PUBLIC}
        self.index = NoteIndex({"nix": BUNDLED})

    def search(self, text: str, banks: Collection[str]) -> list[NoteEvidence]:
        notes = self.index.search(text, banks)
        return [NoteEvidence(title=n.title, text=n.text, source=n.source) for n in notes]
