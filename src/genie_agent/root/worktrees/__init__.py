"""Threads' files on disk, and the repositories that they come from."""
