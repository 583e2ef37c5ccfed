"""What a construction is written with."""
