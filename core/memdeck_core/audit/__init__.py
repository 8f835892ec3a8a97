"""Audits of what was recalled and skipped, and the feedback that moves a memory's rank."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
