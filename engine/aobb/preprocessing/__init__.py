"""Simplifying and reparameterizing a model before the search."""
