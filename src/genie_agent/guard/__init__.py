"""genie-guard: stateless verdicts on text."""
