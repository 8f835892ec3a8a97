"""A memory's kind, and the plugin's category that is nearest to it."""

_KIND_OF_CATEGORY = {
    "fact": "fact",
    "decision": "fact",
    "other": "fact",
    "preference": "preference",
    "entity": "entity",
    "episode": "episode",
    "procedure": "procedure",
}
_PLUGIN_CATEGORIES = ("fact", "preference", "entity")


def kind_of(category: str) -> str:
    """For a memory that was given no kind, as all the plugin's are."""
    return _KIND_OF_CATEGORY.get(category.lower(), "fact")


def category_of(kind: str | None) -> str:
    return kind if kind in _PLUGIN_CATEGORIES else "other" if kind else "fact"


def implies(category: str, kind: str) -> bool:
    """Whether a filter by this kind finds a memory by its category alone."""
    return _KIND_OF_CATEGORY.get(category.lower()) == kind


def with_categories(kinds: tuple[str, ...]) -> set[str]:
    """The kinds, and the categories that stand for them."""
    return {*kinds, *(category for category, kind in _KIND_OF_CATEGORY.items() if kind in kinds)}
