"""Every `Worker` in this package's modules runs for as long as a server does."""
