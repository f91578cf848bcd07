"""The panels of the screens, and their base classes."""
