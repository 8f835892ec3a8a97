from memdeck_core.actions.survey import survey_scope
from memdeck_core.store.tables.episodes import EPISODES, FACTS
from tests.support.stores import NOW, SCOPE


def test_a_scope_of_conversations_alone_does_not_pass_for_empty(deck):
    assert "conversations" not in " ".join(survey_scope(deck, SCOPE).sentences())
    row = {"scope": SCOPE, "id": "a"}
    episodes = [row, {"scope": "other", "id": "b"}]
    deck.store.table(EPISODES).append([each | {"endAt": NOW} for each in episodes])
    deck.store.table(FACTS).append([row | {"id": id_, "validAt": NOW} for id_ in "ab"])
    assert "it holds 1 episode and 2 facts." in " ".join(survey_scope(deck, SCOPE).sentences())
