"""What root fetches from the web and GitHub, and what it publishes there."""
