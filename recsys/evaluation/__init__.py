"""Metrics on held-out data, and comparisons between models."""
