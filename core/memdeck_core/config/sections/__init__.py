"""memdeck's own settings: one frozen dataclass of `option` fields for each feature.

Every dataclass in this package is loaded from `settings.json` and the `MEMDECK_*` variables,
and is read with `settings.own(TheClass)`.
"""
