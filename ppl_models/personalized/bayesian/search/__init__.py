"""The search for shapes."""
