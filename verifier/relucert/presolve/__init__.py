"""From a network to the small part of it that matters on one box."""
