"""Tier 1's agent loop. It runs jailed, on the standard library alone, and can only ask root.

`typing` is imported for the type checker only: loading it would cost each worker 3 ms and 0.5 MiB.
"""
