import json

from memdeck_core.evals import locomo_pack, openhas_pack
from memdeck_core.evals.running import averages, mark
from tests.support.cli import memdeck, memdeck_json
from tests.support.evals import outside_data, write

TEXTS = ("The API listens on port 8080.", "Use pnpm to install packages.", "Lunch is at noon.")


def test_files_shaped_like_locomo_and_openhas_convert_and_run(tmp_path):
    turns = [{"speaker": "A", "dia_id": f"D1:{n}", "text": text} for n, text in enumerate(TEXTS)]
    talk = {"session_1": turns, "session_1_date_time": "1:56 pm on 8 May, 2023"}
    qa = [{"question": "When is lunch?", "evidence": ["D1:2"], "category": c} for c in (1, 5)]
    write(tmp_path / "talks.json", [{"sample_id": "one", "conversation": talk, "qa": qa}])
    memories = [{"id": f"m{n}", "text": text} for n, text in enumerate(TEXTS)]
    write(tmp_path / "corpus.json", {"memories": memories})
    case = {"query": "When is lunch?", "expected_ids": ["m2"], "note": "the giveaway"}
    write(tmp_path / "cases.jsonl", case)
    for kind, name in (("locomo", "talks.json"), ("openhas", "cases.jsonl")):
        memdeck("benchmark-convert", kind, tmp_path / name)
        run = memdeck_json("benchmark-run", kind, "--embedder", "builtin")
        assert (run["totalCases"], run["metrics"]["mrr"]) == (1, 1)
    pack = openhas_pack(tmp_path / "cases.jsonl", "x")
    assert "giveaway" not in json.dumps(pack.manifest.to_json())
    wrong = memdeck("benchmark-convert", "locomo", tmp_path / "corpus.json", exit_code=1)
    assert "must be an array" in wrong.stderr


def test_the_public_sets_convert_whole():
    assert len(locomo_pack(outside_data("locomo10.json"), "x", range(4, 11)).manifest.cases) == 1153
    cases = openhas_pack(outside_data("openhas/proactive_cases.jsonl"), "x").manifest.cases
    assert averages(mark(case, []) for case in cases)["surfacingF1"] == 0.26
