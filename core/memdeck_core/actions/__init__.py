"""Every change to what is stored: plan, confirm, apply, journal, undo. One file an action."""
