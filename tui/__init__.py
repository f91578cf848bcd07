"""The command line, headless output and the Textual app."""
