"""Every folder outside the tables that memdeck writes to. A `KeptFiles` here is registered."""
