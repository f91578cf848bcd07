"""One entry point per command, the engine process and its client: all the wiring."""
