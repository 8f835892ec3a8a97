"""The schema of every table. A new `TableSpec` must also be listed in `registry.py`."""
