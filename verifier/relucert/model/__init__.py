"""Frozen values: networks, data sets, queries and results."""
