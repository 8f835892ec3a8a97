"""The tools that the command line, MCP and REST expose, from one registry."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
