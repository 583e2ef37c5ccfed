"""From a query to a verdict, with the steps that prove it."""
