"""Flattens a wide layer of short rows in arrays. See "Wide layers" in docs/architecture.md."""
