"""Jails and resource limits for programs that meet untrusted input."""
