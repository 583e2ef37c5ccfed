"""Bounds on the global Lipschitz constant."""
