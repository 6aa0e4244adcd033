"""Regression with honest uncertainty under covariate shift and with effects that vary by row."""

import lazy_loader

# The public names are in __init__.pyi. Each is imported on first use, so a program waits only for
# the libraries that it needs.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
