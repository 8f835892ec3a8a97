"""Words that are cut out while a model is reading them do not come back in what it answers."""

import numpy as np
import pytest

from memdeck_core.actions.erasure.erase import plan_erase
from memdeck_core.episodes.vectors import embed_lacking
from memdeck_core.episodes.worker import work
from memdeck_core.journal.applying import apply
from memdeck_core.models.builtin import BuiltinEmbedder
from memdeck_core.search.expansions import expand_memories
from memdeck_core.store.tables.episodes import EPISODES
from tests.support.episodes import MOVING, converse, episodes, queued, scripted
from tests.support.outside import files_holding
from tests.support.stores import add_memories


@pytest.mark.parametrize("shape", ["Segmentation", "Calibration"])
def test_no_episode_or_fact_holds_them(chatty, model, shape):
    def erasing(request):
        if request.shape == shape:
            model.chat = scripted
            apply(chatty, plan_erase(chatty, [], ["Lisbon"]))
        return scripted(request)

    model.chat = erasing
    converse(chatty, *MOVING)
    [episode] = episodes(chatty)
    assert episode["contents"][0].endswith("since 2019.")
    assert episode["consolidatedAt"] is not None
    assert queued(chatty) == []
    assert files_holding(chatty.settings.store, "Lisbon") == []


def test_no_question_about_a_memory_holds_them(chatty, model):
    def erasing(request):
        apply(chatty, plan_erase(chatty, [], ["Lisbon"]))
        return {"questions": ["Who lives in Lisbon?"]}

    model.chat = erasing
    expand_memories(chatty, add_memories(chatty, "The office is in Lisbon, by the river."))
    assert chatty.memories().table.num_rows == 1
    assert files_holding(chatty.settings.store, "Lisbon") == []


def test_no_vector_is_made_from_them(deck, monkeypatch):
    converse(deck, *MOVING)
    [episode] = deck.store.snapshot(EPISODES).read().to_pylist()
    assert "Lisbon" in episode["text"]
    deck.store.table(EPISODES).delete([episode["id"]])
    deck.store.table(EPISODES).append([{**episode, "embeddingModel": "an earlier model"}])
    embed = BuiltinEmbedder.embed

    def erasing(self, texts):
        monkeypatch.setattr(BuiltinEmbedder, "embed", embed)
        apply(deck, plan_erase(deck, [], ["Lisbon"]))
        return embed(self, texts)

    monkeypatch.setattr(BuiltinEmbedder, "embed", erasing)
    embed_lacking(deck, EPISODES)
    work(deck)
    [cut] = deck.store.snapshot(EPISODES).read(["text", "vector"]).to_pylist()
    assert "Lisbon" not in cut["text"]
    assert np.allclose(cut["vector"], BuiltinEmbedder().embed([cut["text"]])[0], atol=1e-6)
