"""Networks and properties in the formats of other tools."""
