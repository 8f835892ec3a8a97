"""Whether memory works: figures, ranges, index health, and what to do about them."""
