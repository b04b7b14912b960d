"""Every package, program and option of one channel, in a SQLite file."""
