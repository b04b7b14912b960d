"""Where the notes that root keeps itself lie. A bank's scope is the folder that it is in.

notes/candidates/ID.md
notes/public/learned/ID.md              notes/public/docs/NAME.jsonl
notes/trusted/learned-trusted/ID.md     notes/trusted/docs/NAME.jsonl
"""

import os
from pathlib import Path

from genie_agent.config.community import DOCUMENT_BANKS, LEARNED_BANKS
from genie_agent.core.trust import PUBLIC, TRUSTED, Tier
from genie_agent.root.archive.stores import FolderStore
from genie_agent.root.ledger.learned import LearnedNote


class NoteFolders:
    def __init__(self, state_dir: Path) -> None:
        self._top = state_dir / "notes"
        self._candidates = self._top / "candidates"
        self._learned = {scope: self._top / scope / bank for scope, bank in LEARNED_BANKS.items()}
        self._folders = [self._candidates, *self._learned.values()]

    def banks(self) -> dict[str, tuple[Path, Tier]]:
        """Should a crash leave documents under both scopes, the trusted ones count."""
        found: dict[str, tuple[Path, Tier]] = {}
        for scope in (PUBLIC, TRUSTED):
            if os.path.isdir(self._learned[scope]):
                found[LEARNED_BANKS[scope]] = self._learned[scope], scope
            for file in sorted((self._top / scope / DOCUMENT_BANKS).glob("*.jsonl")):
                found[DOCUMENT_BANKS + file.stem] = file, scope
        return found

    def documents(self, name: str, scope: Tier) -> Path:
        return self._top / scope / DOCUMENT_BANKS / f"{name}.jsonl"

    def file_of(self, note: LearnedNote) -> Path:
        return self._folder_of(note) / f"{note.id}.md"

    def misplaced(self, kept: list[LearnedNote]) -> set[int]:
        """The ids of all files but those of `kept` that are where they belong."""
        right = {(self._folder_of(note), f"{note.id}.md") for note in kept}
        found = {(f, name) for f in self._folders if f.is_dir() for name in os.listdir(f)}
        stems = (name.partition(".")[0] for _, name in found - right)
        return {int(stem) for stem in stems if stem.isdecimal() and len(stem) < 19}

    def settle(self, note: LearnedNote) -> None:
        """Moves or removes its file, as the ledger says."""
        wanted = self.file_of(note) if note.state in ("candidate", "approved") else None
        for file in (folder / f"{note.id}.md" for folder in self._folders):
            if wanted and file.exists() and not wanted.exists():
                wanted.parent.mkdir(parents=True, exist_ok=True)
                file.rename(wanted)
            elif file != wanted:
                FolderStore(file.parent).delete(file.name)

    def _folder_of(self, note: LearnedNote) -> Path:
        return self._learned[note.scope] if note.scope else self._candidates


def write(file: Path, text: str) -> None:
    """All of it or none, synced to the disk."""
    file.parent.mkdir(parents=True, exist_ok=True)
    FolderStore(file.parent).put(file.name, text.encode())
