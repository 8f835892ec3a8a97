"""The tools that the command line, MCP and REST offer.

`tool` says what a tool is made of, and `registry` lists them all and calls them. Each family of
tools has a module: `writing`, `searching`, `explaining`, `feedback`, `changing`, `conversations`,
`reports`, `tasks` and `ports`.

An MCP client lists the tools as it starts, and must not wait for Lance, Arrow or NumPy to load.
So every module here except `recalling`, `injection` and `sessions` reaches the rest of the core
through the packages' lazy APIs, as in `capture.admit(...)`.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
