"""The documented functions that differ from the core's own in name or behaviour."""

from memdeck_core.search.engine import search

search_memories = search
