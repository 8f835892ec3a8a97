from memdeck_core.actions.reembed import plan_reembed
from memdeck_core.findings.scan import scan_all
from memdeck_core.journal.applying import apply
from memdeck_core.models.builtin import BuiltinEmbedder
from memdeck_core.progress import no_progress
from tests.support.stores import add_memories

PORT = "The staging database of the shop listens on port {} behind the office firewall."


def test_a_vector_that_was_mended_is_compared_at_the_next_scan(deck):
    def contradictions():
        return scan_all(deck, None, no_progress, ["contradiction"]).open

    add_memories(deck, PORT.format(5432))
    add_memories(deck, PORT.format(6432), vector=[0.0] * BuiltinEmbedder.width)
    assert contradictions() == []

    apply(deck, plan_reembed(deck, only_damaged=True))

    assert len(contradictions()) == 1
