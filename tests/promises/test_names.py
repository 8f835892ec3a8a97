from tests.promises.names import broken, present_names, promised_names


def test_every_public_name_that_was_promised_still_holds():
    promised = promised_names()
    assert {"memdeck delete: --yes", "tool memory_search: needs query"} <= promised
    assert broken(promised, present_names()) == []


def test_additions_pass_and_losses_and_new_needs_do_not():
    promised = {"tool a: exists", "tool a: x string", "tool a: needs x"}
    added = {"tool a: y string", "tool b: exists", "tool b: needs z", "tool a: needs y.inner"}
    assert broken(promised, promised | added) == []
    assert broken(promised, promised - {"tool a: needs x"}) == []
    assert broken(promised, promised - {"tool a: x string"}) == ["Gone: tool a: x string"]
    assert broken(promised, promised | {"tool a: needs y"}) == ["New: tool a: needs y"]
