"""The runtime models behind the policies."""
