"""The note banks that this installation has, and who may read each."""

from collections.abc import Collection, Mapping

from genie_agent.config.community import BUNDLED_BANK, Bank
from genie_agent.config.locate import ConfigError
from genie_agent.core.trust import PUBLIC, Tier
from genie_agent.root.notes import BUNDLED, NoteIndex
from genie_agent.wire.post import NoteEvidence


class Library:
    def __init__(self, banks: Mapping[str, Bank]) -> None:
        for name, bank in banks.items():
            if not bank.folder.is_dir():
                raise ConfigError(f"notes.{name}.folder: {bank.folder} is no folder. Create it.")
        self.scopes: dict[str, Tier] = {BUNDLED_BANK: PUBLIC}
        self.scopes |= {name: bank.scope for name, bank in banks.items()}
        folders = {name: bank.folder for name, bank in banks.items()}
        self._index = NoteIndex({BUNDLED_BANK: BUNDLED} | folders)

    def search(self, text: str, banks: Collection[str]) -> list[NoteEvidence]:
        notes = self._index.search(text, banks)
        return [NoteEvidence(title=n.title, text=n.text, source=n.source) for n in notes]
