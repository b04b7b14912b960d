"""What models can call. Each module here defines one `TOOL`, but for `tool` and `toolbox`."""
