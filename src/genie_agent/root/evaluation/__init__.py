"""Runs Nix on a worktree in a jail, and turns what it prints into evidence."""
