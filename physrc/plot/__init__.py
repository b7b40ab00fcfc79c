"""Figures of a result. Each takes `(res, ax=None)` and returns the axes that it drew on."""

import lazy_loader

# The names are listed in __init__.pyi, so that matplotlib is imported only when a figure is drawn.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
