"""Keeping a widget's styles in a file beside its module."""

from pathlib import Path


def stylesheet(module_file: str) -> str:
    """The `.tcss` file named like a module. Use it as `DEFAULT_CSS = stylesheet(__file__)`."""
    return Path(module_file).with_suffix(".tcss").read_text(encoding="utf-8")
