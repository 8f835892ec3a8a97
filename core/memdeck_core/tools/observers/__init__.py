"""Every `RecallObserver` in this package's modules is told of each recall that a tool makes."""
