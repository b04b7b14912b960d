"""Genie, a Nix support bot that strangers can safely use."""
