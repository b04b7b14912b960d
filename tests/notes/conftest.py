from pathlib import Path

import pytest

from genie_agent.root.knowledge.note_files import BUNDLED
from genie_agent.root.knowledge.note_index import NoteIndex


@pytest.fixture(scope="session")
def recall():
    """The names of the three bundled notes that best match a text."""
    index = NoteIndex({"nix": BUNDLED})
    return lambda text: [Path(note.source).stem for note in index.search(text, ["nix"])]
