"""Lance tables: their schemas, reads, commits and version history. Only this imports Lance."""
