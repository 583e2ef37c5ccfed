"""Exact robust radii."""
