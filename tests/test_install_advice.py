"""The name memdeck on PyPI is somebody else's, so nothing may advise installing by that name."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
BY_NAME = re.compile(
    r"""
    (?: \b(?:pip3?|pipx|uv|uv\ tool|poetry|pdm)\s+(?:install|add|run)\s+ | \buvx\s+ )
    (?:-\S+\s+)* ['"]? memdeck (?![\w./-]|(?:\[[\w,]*\])?\s*@)
    | \bmemdeck\[[\w,]+\] (?!\s*@)
    """,
    re.VERBOSE,
)


@pytest.mark.parametrize(
    ("advice", "is_by_name"),
    [
        ("pip install 'memdeck[serve]'", True),
        ("pipx install --force memdeck", True),
        ("uvx memdeck", True),
        ("It needs memdeck[ray].", True),
        ("pipx install '.[serve]'", False),
        ("pipx install 'memdeck[serve] @ git+URL'", False),
        ("pipx uninstall memdeck", False),
    ],
)
def test_the_pattern_tells_a_name_from_a_checkout_or_a_url(advice, is_by_name):
    assert bool(BY_NAME.search(advice)) == is_by_name


def test_no_page_or_message_advises_installing_by_name():
    files = [*ROOT.glob("*.md"), ROOT / "Makefile"]
    for folder in ("docs", "examples", "core", "dashboard", "themes"):
        files += [
            path for path in (ROOT / folder).rglob("*") if path.suffix in (".md", ".py", ".sh")
        ]
    assert ROOT / "docs" / "guides" / "serving.md" in files
    assert [path for path in files if BY_NAME.search(path.read_text("utf-8"))] == []
