"""Each solver answers a formula."""
