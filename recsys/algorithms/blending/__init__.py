"""The terms of `hybrid`, and the choice of their weights."""
