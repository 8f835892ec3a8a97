"""Finding out why memory does not work, and what to do about it."""
