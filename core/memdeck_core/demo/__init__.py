"""A sample store, with conversations to audit and problems to find. Its text is model-written."""

from memdeck_core.demo.build import CONVERSATIONS, open_demo, write_demo

__all__ = ["CONVERSATIONS", "open_demo", "write_demo"]
