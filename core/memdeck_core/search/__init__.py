"""Finding memories by their words and their meaning. Start reading at `engine.py`."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
