"""Draws docs/screenshot.svg from the demo: python -m tests.support.screenshot"""

import os
import tempfile
from pathlib import Path

from memdeck_core.demo import open_demo
from tests.support.tui import dashboard

PICTURE = Path(__file__).resolve().parents[2] / "docs" / "screenshot.svg"


def main():
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(MEMDECK_CONFIG_DIR=folder, MEMDECK_DATA_DIR=folder)
        with dashboard(open_demo(Path(folder, "demo")), size=(110, 34), demo=True) as ui:
            svg = ui.screenshot()
    PICTURE.write_text(svg, encoding="utf-8")


if __name__ == "__main__":
    main()
