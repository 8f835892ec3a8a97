from memdeck_core.actions.memories import plan_delete
from memdeck_core.capture.views import Views
from memdeck_core.journal.applying import apply
from tests.support.stores import SCOPE, add_memories, make_deck
from tests.support.tools import active_texts


def test_a_search_sees_every_finished_write_and_none_that_is_under_way(deck):
    views = deck.shared(Views)
    gone, _ = add_memories(deck, "a", "b")
    assert active_texts(views.for_search(SCOPE)) == ["a", "b"]
    elsewhere = make_deck(deck.settings.store)
    apply(elsewhere, plan_delete(elsewhere, [gone]))
    with views.changing():
        add_memories(deck, "c")
        assert active_texts(views.for_search(SCOPE)) == ["b"]
    assert active_texts(views.for_search(SCOPE)) == ["b", "c"]
