"""Networks in relucert's own formats, and the choice of a format by a file's name."""
