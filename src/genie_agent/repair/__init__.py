"""Turns an evaluation error into candidate edits. Nothing here does I/O."""
