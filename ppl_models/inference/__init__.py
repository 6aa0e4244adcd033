"""From terms, a family and data to a posterior."""
