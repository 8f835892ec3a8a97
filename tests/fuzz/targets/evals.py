"""Packs, runs, rankers, snapshots, and the public data sets that become packs."""

import json

from hypothesis import strategies as st

from memdeck_core.search.ranker import Ranker
from tests.fuzz.harness import may_refuse, target
from tests.fuzz.mutations import spoilt_json
from tests.support.evals import manifest, run_summary

_MANIFEST = manifest(
    {"prompt": "Which port?", "expectedSignals": ["8080"], "forbiddenIds": ["b"], "scope": "s"},
    {"prompt": "Deploys", "expectedIds": ["a"], "askedAt": "2026-03-07T10:00Z", "proactive": True},
    k=3,
)
_MEMORIES = [
    {"id": "a", "text": "Port 8080.", "scope": "s", "timestamp": 1, "session": "x"},
    {"id": "b", "text": "Deploys.", "kind": "fact", "labels": ["ops"], "status": "active"},
]
_RUN = run_summary(
    metrics={"mrr": 0.5},
    latencyMs={"p50": 1},
    caseResults=[{"id": "c1", "passed": True, "rank": 1, "figures": {"mrr": 1}}],
)
_SNAPSHOT = {
    "schemaVersion": 1,
    "snapshotId": "s1",
    "recordedAt": "2026-03-07T10:00:00Z",
    "sessionKey": "k",
    "source": "cli",
    "kind": "file",
    "changeKind": "created",
    "scope": "a.py",
    "summary": "Wrote it.",
    "after": {"exists": True},
    "metadata": {"a": "b"},
}
_LOCOMO = {
    "sample_id": "s",
    "conversation": {
        "session_1_date_time": "1:56 pm on 8 May, 2023",
        "session_1": [{"speaker": "A", "dia_id": "D1:1", "text": "Hello."}],
    },
    "qa": [{"question": "Who?", "evidence": ["D1:1"], "category": 1}],
}
_EVALS = ("--eval-store", "evals")


def _one_spoilt(samples):
    """The files by name, one of them spoilt."""

    def written(name):
        items = samples[name] if name.endswith(".jsonl") else [samples[name]]
        return "\n".join(map(json.dumps, items)).encode()

    def with_spoilt(name):
        spoilt = spoilt_json(samples[name], lines=name.endswith(".jsonl"))
        return spoilt.map(lambda content: {n: written(n) for n in samples} | {name: content})

    return st.one_of(*map(with_spoilt, samples))


def _run_pack(bench, *adding):
    name = json.loads(bench.memdeck(*adding, *_EVALS, "--json"))["benchmarkId"]
    bench.memdeck("benchmark-run", *_EVALS, "--", name)
    status = json.loads(bench.memdeck("benchmark-status", *_EVALS, "--json"))
    assert (status["benchmarks"]["valid"], status["runs"]["completed"]) == (1, 1)
    bench.assert_untouched()


@target(
    _one_spoilt({"manifest.json": _MANIFEST, "memories.jsonl": _MEMORIES})
    | _one_spoilt({"manifest.json": _MANIFEST})
)
def pack(bench, files):
    for name, content in files.items():
        bench.write(f"pack/{name}", content)
    _run_pack(bench, "benchmark-import", "pack")


@target(spoilt_json([_LOCOMO]))
def locomo(bench, content):
    _run_pack(bench, "benchmark-convert", "locomo", bench.write("locomo.json", content))


@target(
    _one_spoilt(
        {
            "corpus.json": {"memories": _MEMORIES, "edges": [{"target_id": "a", "kind": "x"}]},
            "cases.jsonl": [{"query": "Port?", "expected_ids": ["a"], "forbidden_ids": ["b"]}],
        }
    )
)
def openhas(bench, files):
    for name, content in files.items():
        bench.write(name, content)
    _run_pack(bench, "benchmark-convert", "openhas", "cases.jsonl")


@target(spoilt_json(_RUN))
def run(bench, content):
    for side in ("base", "evals"):
        bench.write(f"{side}/benchmarks/pack/manifest.json", json.dumps(_MANIFEST).encode())
        bench.write(f"{side}/runs/r0.json", json.dumps(_RUN | {"runId": "r0"}).encode())
    bench.write("evals/runs/r1.json", content)
    bench.write("evals/shadow/2026-03-07/t.json", content)
    bench.memdeck("benchmark-status", *_EVALS)
    bench.memdeck("benchmark-runs", *_EVALS, "--json")
    with may_refuse():
        bench.memdeck("benchmark-ci-gate", "--base", "base", "--candidate", "evals")
    bench.memdeck("benchmark-compare", "r0", "r1", *_EVALS)


@target(spoilt_json(Ranker(learned={"words": 1.0}).to_json()))
def ranker(bench, content):
    bench.memdeck("tune-apply", bench.write("ranker.json", content), "--yes")
    assert "8080" in bench.memdeck("search", "port", "--all-scopes")


@target(spoilt_json(_SNAPSHOT))
def objective_state(bench, content):
    bench.write("state/snapshots/2026-03-07/s1.json", content)
    bench.memdeck("objective-state-status", "--state-store", "state")
    bench.memdeck("objective-state-search", "wrote", "--state-store", "state")
