"""Fast paths. They need numba, and leave to the plain rules whatever they cannot confirm."""
