"""Plumbing that knows no statistics: threads, compilation, files, options and notices."""
