"""The tables of a store: their schemas, reads, commits, version history and upkeep."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
