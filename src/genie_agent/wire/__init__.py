"""Envelopes, and the Unix socket client and server that carry them."""
