"""A faithful copy of how the plugin ranks memories and chooses which to inject."""
