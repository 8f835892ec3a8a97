"""An audit with the health metrics and findings around it, to attach to a decision."""
