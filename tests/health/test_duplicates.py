import numpy as np

from memdeck_core.health import duplicate_rate
from tests.support.stores import add_memories


def test_duplicates_go_by_cosine_within_a_scope_and_not_by_the_flag(deck):
    flagged = '{"isPotentialDuplicate":true}'
    add_memories(deck, "Use pnpm here.", "Deploys need a tag.", metadataJson=flagged)
    add_memories(deck, "Use pnpm here.", "use pnpm here")
    add_memories(deck, "Deploys need a tag.", scope="project:other")
    add_memories(deck, "Deploys need a tag.", status="merged")
    add_memories(deck, "not embedded", "nor this", vector=np.zeros(256))
    rate = duplicate_rate(deck, None)
    assert (rate.count, rate.n, rate.flagged) == (2, 7, 2)
