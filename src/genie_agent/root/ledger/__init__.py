"""Root's one append-only history, and the views that are derived from it."""
