"""What a user reads from a fitted model, in the user's units."""
