"""The end of a thread's life: closing, collection into the archive, and coming back from it."""
