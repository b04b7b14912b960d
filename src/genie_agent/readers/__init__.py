"""Costly work on outside text. It runs in a child that can be killed, never in a daemon."""
