"""An audit with the health metrics and findings around it, to attach to a decision."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
