"""Finding memories: memdeck's own hybrid search, and the plugin's ranking."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
