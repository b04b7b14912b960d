"""Root's side of Matrix: what rooms' events mean, and what the channel is asked to do."""
