"""The one path for every change: plan, confirm, apply, journal and undo."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
