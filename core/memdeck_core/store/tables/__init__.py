"""Every table that memdeck reads or keeps. A `TableSpec` in this package is registered."""
