"""What a model reaches through its tools, each bound to the thread that asks."""
