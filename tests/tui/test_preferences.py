import json

import pytest
from textual.color import Color

from memdeck.tui.keymap_check import CLASSES_WITH_BINDINGS
from memdeck_themes import load_themes
from tests.support.stores import add_memories
from tests.support.tui import dashboard, dashboard_classes


@pytest.fixture
def config(home):
    (home / "memdeck-config/themes").mkdir(parents=True)
    return home / "memdeck-config"


def contrast(first, second):
    def luminance(colour):
        parts = [c / 12.92 if c <= 0.04045 else ((c + 0.055) / 1.055) ** 2.4 for c in colour]
        return 0.2126 * parts[0] + 0.7152 * parts[1] + 0.0722 * parts[2]

    low, high = sorted(luminance(Color.parse(colour).normalized) for colour in (first, second))
    return (high + 0.05) / (low + 0.05)


@pytest.mark.parametrize(("name", "least"), [("dark", 4.5), ("light", 4.5), ("high-contrast", 7)])
def test_every_text_colour_is_readable_on_every_background(config, name, least):
    theme = load_themes(config)[0][name]
    texts = [theme.foreground, theme.primary, theme.accent, theme.variables["text-muted"]]
    for text in (*texts, theme.secondary, theme.success, theme.warning, theme.error):
        for background in (theme.background, theme.surface, theme.panel):
            assert contrast(text, background) >= least, (text, background)
    cursor = (theme.variables[f"block-cursor-{side}"] for side in ("foreground", "background"))
    assert contrast(*cursor) >= least


def test_a_picked_theme_is_kept_for_next_time(deck):
    with dashboard(deck) as ui:
        assert ui.app.theme == "dark"
        ui.press("view.theme")
        ui.type("light")
        ui.press("enter")
    with dashboard(deck) as ui:
        assert ui.app.theme == "light"


def test_a_user_file_overrides_part_of_a_theme(deck, config, monkeypatch):
    (config / "themes/light.toml").write_text('background = "#fffff0"\r\n', encoding="utf-8-sig")
    monkeypatch.setenv("MEMDECK_THEME", "light")
    with dashboard(deck) as ui:
        assert ui.app.screen.styles.background == Color.parse("#fffff0")
        assert not ui.app.current_theme.dark


@pytest.mark.parametrize(
    "text",
    [
        "not toml",
        'primary = "sea"',
        'primry = "red"',
        "variables = 3",
        'dark = "yes"',
        '[variables]\nblock-cursor-text-style = "red"',
        '[variables]\nbutton-focus-text-style = "red"',
    ],
)
def test_a_broken_theme_is_ignored(config, text):
    (config / "themes/mine.toml").write_text(text)
    themes, ignored = load_themes(config / "themes")
    assert "mine" not in themes
    assert list(ignored) == [config / "themes/mine.toml"]


@pytest.mark.slow
def test_the_keymap_moves_keys_and_reports_what_it_cannot_use(deck, config):
    keymap = '{"memory.delete": "ctrl+d, #", "pane.scopes": "b", "app.help": 3}'
    (config / "keymap.json").write_text(keymap)
    add_memories(deck, "Use pnpm, not npm.")
    with dashboard(deck) as ui:
        assert "b Memories" in ui.text
        ui.press("b", "d")
        ui.resize(100, 24)
        assert "^d delete" in ui.text
        ui.press("!")
        assert "app.help has no usable key" in ui.words
        ui.press("escape", "#")
        assert "Delete 1 memory" in ui.text


def test_the_keymap_reports_unknown_ids_unknown_keys_and_clashes(deck, config):
    keymap = {"memory.delte": "ctrl+d", "memory.edit": "C-e", "memory.copy": "/", "doctor.fix": "x"}
    (config / "keymap.json").write_text(json.dumps(keymap))
    with dashboard(deck, size=(160, 48)) as ui:
        assert "read all 3" in ui.text
        ui.press("!")
        assert "no key has the id memory.delte. Did you mean memory.delete?" in ui.words
        assert "memory.edit has no usable key" in ui.words
        assert "/ is the key of both memory.copy and view.search" in ui.words


def test_the_keymap_is_checked_against_every_class_that_declares_keys():
    declaring = {node for node in dashboard_classes() if declares_keys(node)}
    assert declaring == set(CLASSES_WITH_BINDINGS)


def declares_keys(node):
    return any(not binding.system for binding in vars(node).get("BINDINGS", ()))


def segments(ui):
    return [s for line in ui.app.screen._compositor.render_strips() for s in line if s.style]


def is_coloured(ui):
    colours = (c for s in segments(ui) for c in (s.style.color, s.style.bgcolor) if c)
    return not all(colour.is_default for colour in colours)


@pytest.mark.slow
def test_no_color_draws_no_colour_and_shows_the_cursor_in_reverse(deck, monkeypatch):
    def reversed_text():
        return "".join(s.text for s in segments(ui) if s.style.reverse)

    monkeypatch.setenv("NO_COLOR", "1")
    add_memories(deck, "Use pnpm, not npm.")
    with dashboard(deck) as ui:
        assert not is_coloured(ui)
        ui.press("2")
        assert "Use pnpm" in reversed_text()
        ui.press("w", "down")
        assert "last 24 hours" in reversed_text()
        assert "last 7 days" not in reversed_text()
        assert not is_coloured(ui)


def test_an_empty_no_color_is_not_set(deck, monkeypatch):
    monkeypatch.setenv("NO_COLOR", "")
    with dashboard(deck) as ui:
        assert is_coloured(ui)
        assert not ui.app.no_color
