"""Float32 execution: witnesses that really fail, and the largest radius that is proved."""
