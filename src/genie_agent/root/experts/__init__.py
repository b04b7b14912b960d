"""Root's side of the expert tier: when to escalate, what to send, and what comes back."""
