"""genie-root: thread state, policy, tools, the model proxy and the ledger."""
