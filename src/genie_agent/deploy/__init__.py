"""Runs Genie under systemd. NixOS and `genie install` use the same units."""
