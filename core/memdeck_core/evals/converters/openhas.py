"""openHas's cases, of retrieval or of surfacing. Their notes give answers away: none is read."""

from pathlib import Path

from pydantic import AliasChoices, BaseModel, Field

from memdeck_core.errors import BadInputError
from memdeck_core.evals.fields import FormatError, MaybeText, Text
from memdeck_core.evals.files import read_record, read_records
from memdeck_core.evals.formats import Case, Manifest, PackMemory, require_distinct
from memdeck_core.evals.packs import Pack


class _Edge(BaseModel):
    target_id: Text
    kind: Text


class _Corpus(BaseModel):
    memories: list[PackMemory]
    edges: list[_Edge] = []


class _Case(BaseModel):
    prompt: Text = Field(validation_alias=AliasChoices("query", "context"))
    context: MaybeText = None
    expected: list[Text] = Field(
        [], validation_alias=AliasChoices("expected_ids", "expected_surface_ids")
    )
    forbidden: list[Text] = Field(
        [], validation_alias=AliasChoices("forbidden_ids", "forbidden_surface_ids")
    )


def openhas_pack(path: Path, benchmark_id: str) -> Pack:
    """`path` is a file of cases, with `corpus.json` beside it."""
    if path.is_dir():
        names = ", ".join(sorted(file.name for file in path.glob("*.jsonl"))) or "it has none"
        raise BadInputError(f"{path} is a folder.", f"Name a file of cases in it ({names}).")
    cases = read_records(_Case, path, lines=True)
    corpus = read_record(_Corpus, path.with_name("corpus.json"))
    try:
        require_distinct("memories", [memory.id for memory in corpus.memories])
    except FormatError as error:
        raise error.in_file(path.with_name("corpus.json")) from None
    # As in any memdeck store, a memory that is superseded is disabled.
    outdated = {edge.target_id for edge in corpus.edges if edge.kind == "supersedes"}
    memories = [
        memory.model_copy(update={"status": "disabled"}) if memory.id in outdated else memory
        for memory in corpus.memories
    ]
    manifest = Manifest(
        schema_version=1,
        benchmark_id=benchmark_id,
        title=f"openHas: {path.stem}",
        description="By cklxx, 2026. MIT licence.",
        source_links=["https://github.com/cklxx/openHas"],
        cases=[
            Case(
                id=f"case-{number}",
                prompt=case.prompt,
                expected_ids=case.expected,
                forbidden_ids=case.forbidden,
                expect_nothing=not case.expected or None,
                proactive=bool(case.context) or None,
            )
            for number, case in enumerate(cases, 1)
        ],
    )
    return Pack(manifest, memories)
