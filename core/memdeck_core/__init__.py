"""memdeck's core. `__init__.pyi` names its public API; the modules themselves are private.

Each name loads on first use, so that `--help` and the first frame never wait for Lance.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
