"""The commands, their options, and headless output."""
