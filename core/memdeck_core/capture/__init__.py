"""The write path: what agents and programs ask to have remembered, and what becomes of it."""
