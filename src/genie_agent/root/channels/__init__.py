"""Where messages come from. Each module or folder here defines one `CHANNEL`."""
