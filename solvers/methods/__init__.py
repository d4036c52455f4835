"""The textbook methods, by name."""
