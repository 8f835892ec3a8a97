"""What the dashboard needs of the streams that it is started with."""

import sys

import click


def has_terminal() -> bool:
    """Textual draws on standard error, so that must be the terminal too."""
    return all(stream and stream.isatty() for stream in (sys.stdin, sys.stdout, sys.stderr))


def no_terminal(instead: str) -> click.ClickException:
    return click.ClickException(f"The dashboard needs a terminal. {instead}")
