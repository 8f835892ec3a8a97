"""The commands, one module for each group. An entry in `cli/contents.py` offers a command.

A command's help and the shell's completion import its module. So each module calls the core
through a package, as in `actions.plan_delete`, which loads nothing until it is used.
"""
