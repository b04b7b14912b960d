"""What Genie knows apart from a thread: notes, and how it learns new ones."""
