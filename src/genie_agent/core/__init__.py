"""Decisions without I/O: trust, thread states, policy, budgets and the redactor."""
