"""Tier 1: its workers, its briefing, and the model behind root's proxy."""
