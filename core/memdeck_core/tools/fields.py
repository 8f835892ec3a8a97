"""The arguments that many tools share, with their limits."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from memdeck_core.text.display import printable

MOST_RESULTS = 100
LONGEST_QUERY = 20_000
LONGEST_TEXT = 100_000


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("It must not be blank")
    return text


def _plain(name: str) -> str:
    if printable(name) != name or not {"\n", "\t"}.isdisjoint(name):
        raise ValueError("It must not hold control characters")
    return name.strip()


_SOME = AfterValidator(_not_blank)

Name = Annotated[str, Field(min_length=1, max_length=200), _SOME, AfterValidator(_plain)]
Text = Annotated[str, Field(min_length=1, max_length=LONGEST_TEXT), _SOME]
MaybeText = Annotated[str, Field(max_length=LONGEST_TEXT)]
Query = Annotated[str, Field(min_length=1, max_length=LONGEST_QUERY), _SOME]
Path = Annotated[str, Field(min_length=1, max_length=1024), _SOME, AfterValidator(_plain)]
Labels = Annotated[list[Name], Field(max_length=32)]
MemoryId = Annotated[Name, Field(description="An id, or a prefix of at least 8 characters.")]
Scope = Annotated[Path | None, Field(description="Default: the caller's own scope.")]
Session = Annotated[Name | None, Field(description="The client's name for the conversation.")]
Confirm = Annotated[bool, Field(description="Nothing is changed unless this is true.")]

KindName = Literal["fact", "episode", "preference", "entity", "procedure"]
Kinds = Annotated[list[KindName], Field(max_length=16)]
