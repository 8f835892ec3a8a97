"""One file a group of commands. A line in `cli/contents.py` offers a command.

Help and completion import these files, so each imports the core inside its functions.
"""
