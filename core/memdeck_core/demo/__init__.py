"""A sample store, with conversations to audit and problems to find. Its text is model-written."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
