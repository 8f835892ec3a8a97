"""How far some work has got, in words."""


def progress_text(stage: str, done: int, total: int) -> str:
    return f"{stage}: {done:,} of {total:,}" if total else f"{stage}…"
