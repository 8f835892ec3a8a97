import json
from collections import defaultdict

import pytest
from textual.binding import Binding
from textual.screen import ModalScreen

from memdeck.tui.keymap_check import CLASSES_WITH_BINDINGS
from memdeck.tui.keys import is_real
from memdeck.tui.opening import OpeningScreen
from tests.support.evals import add_pack
from tests.support.stores import add_memories
from tests.support.tui import dashboard

SHARED_LETTERS = {
    "a": {"store.audit", "audit.start"},
    "c": {"findings.review", "evals.compare"},
    "d": {"memory.delete", "episodes.delete"},
    "h": {"scopes.hidden", "findings.toggle-dismissed"},
    "i": {"memory.details", "audit.read", "audit.review"},
    "j": {"table.down", "list.down", "audit.down"},
    "k": {"table.up", "list.up", "audit.up"},
    "m": {"audit.misleading", "episodes.misleading"},
    "n": {"audit.usual", "episodes.noise"},
    "r": {"audit.yes", "audit.missed", "episodes.relevant"},
    "u": {"store.undo", "history.undo"},
    "v": {"memory.reveal", "audit.reveal", "skips.reveal", "findings.reveal"},
    "x": {"memory.disable", "episodes.validity"},
}
"""Each of these letters means one thing, for which several panes have a binding."""


def ids_by_letter():
    ids = defaultdict(set)
    for node in CLASSES_WITH_BINDINGS:
        if not issubclass(node, ModalScreen | OpeningScreen):
            for binding in Binding.make_bindings(node.BINDINGS):
                if is_real(binding.key) and len(binding.key) == 1 and binding.key.isalpha():
                    ids[binding.key].add(binding.id)
    return ids


def test_a_letter_means_the_same_in_every_pane():
    ids = ids_by_letter()
    assert all(each.endswith((".fix", ".keep")) for each in ids.pop("f"))
    assert {letter: shared for letter, shared in ids.items() if len(shared) > 1} == SHARED_LETTERS


@pytest.mark.slow
def test_a_keymap_gives_a_key_to_what_only_the_palette_has(deck, home):
    add_memories(deck, "Use pnpm, not npm.")
    folder = home / "memdeck-config"
    folder.mkdir(exist_ok=True)
    (folder / "keymap.json").write_text(json.dumps({"memory.promote": "p", "index.compact": "K"}))
    with dashboard(deck) as ui:
        ui.press("2", "p")
        assert "Promote 1 memory" in ui.words
        ui.press("escape", "6")
        assert "K compact" in ui.text
        assert "▲" not in ui.text.splitlines()[2], "Both ids are known"
        ui.press("K")
        assert "Free the space" in ui.text


@pytest.mark.slow
def test_the_evals_tab_appears_once_there_is_a_pack(deck):
    [port] = add_memories(deck, "The API listens on port 8080.")
    with dashboard(deck, size=(120, 24)) as ui:
        assert "Evals" not in ui.text.splitlines()[1]
        add_pack(deck, {"prompt": "Which port?", "expectedIds": [port]})
        ui.press("f5")
        assert ui.text.splitlines()[1].endswith("8 Evals")
