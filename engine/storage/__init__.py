"""Session files, and the history that the models learn from."""
