"""What `genie doctor` tries. Each check does the real thing."""
