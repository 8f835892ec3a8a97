"""Whether memory helps, what to do first, and whether a fix worked."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
