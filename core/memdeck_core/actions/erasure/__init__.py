"""Removing text from a store for good. `erase` and `decommission` hold the planners.

An erasure decides which memories and texts it is about (`subjects`), finds every row that holds
them (`traces`), takes them out (`removal`, `digests`), keeps them from being read back in
(`backfill_blocklist`), and checks that they are gone (`receipt`).
"""
