"""The write path: what agents and programs ask to have remembered, and what becomes of it.

Start with `gate.admit`, which stores, skips or quarantines each `Candidate`.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
