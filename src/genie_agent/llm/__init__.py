"""The OpenAI-compatible model client and the embedded server."""
