"""The experts of one trust tier: a jailed Claude Code conversation for each escalated thread."""
