"""`genie score`: how good the configured models are, measured on bundled sets."""
