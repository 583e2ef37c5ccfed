"""A finished run as text, JSON and HTML."""
