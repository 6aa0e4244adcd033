"""Scores, diagnostics and comparison, through the public interface of models alone."""
