"""One module per command. Each parses, makes one call of the API, and prints."""
