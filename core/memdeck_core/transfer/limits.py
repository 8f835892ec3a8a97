"""How much a file may hold. Each limit is checked before the work that it bounds."""

from memdeck_core.errors import BadInputError

MAX_FILE_BYTES = 2_000_000_000
MAX_DOCUMENT_BYTES = 500_000_000
"""For JSON, which unlike the other formats is read in one piece."""
MAX_LINE_CHARS = 16_000_000
MAX_ROWS = 1_000_000
MAX_REFUSED_ROWS = 10_000
MAX_COLUMNS = 1_000
MAX_NESTING = 64
MAX_NAME_CHARS = 1_000
"""For an id, a scope or a category."""
MAX_VECTOR_WIDTH = 16_384
MAX_BACKUP_BYTES = 16_000_000_000


def over_limit(what: str, limit: str, remedy: str = "Split it into smaller ones.") -> BadInputError:
    return BadInputError(f"{what} is over the limit of {limit}.", remedy)
