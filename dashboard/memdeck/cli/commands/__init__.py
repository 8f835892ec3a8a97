"""One file a group of commands. Every click command here that is not a subcommand is offered.

`--help` imports them all, so each imports the core inside its functions.
"""
