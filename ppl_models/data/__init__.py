"""Tables in, the user's units out, and which rows belong together."""
