"""Every change to what is stored: plan, confirm, apply, journal, undo. One file an action."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
