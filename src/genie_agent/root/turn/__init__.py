"""One message's way from the queue to its answer."""
