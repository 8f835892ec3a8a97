"""OpenCode's conversations, and past recalls rebuilt from them and the store's history."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
