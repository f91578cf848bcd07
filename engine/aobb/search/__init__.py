"""The depth-first search kernel and its cache."""
