"""What a thread may spend and do: settings in force, budgets, approvals and escalation."""
