"""Every `Tool` in this package's modules is served.

Listing the tools imports all of them, and must be quick, so a module imports the store and the
models inside its functions.
"""
