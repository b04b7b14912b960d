"""HTTP for the model client, Matrix and the web, on httpx, and the one backoff."""
