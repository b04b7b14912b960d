"""Runs each evaluation as a Kubernetes Job. Imported only when that is configured."""
