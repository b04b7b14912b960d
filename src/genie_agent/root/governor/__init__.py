"""Proposes changes to a few settings from the raw record. It calls no model."""
