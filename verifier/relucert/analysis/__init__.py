"""Exact robust radii and Lipschitz bounds: questions about all of Rⁿ, not about one box."""
