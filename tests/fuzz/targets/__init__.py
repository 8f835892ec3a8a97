"""Every `Target` in this package is fuzzed."""
