"""Correcting a memory's text."""

from memdeck_core.actions.votes import lifting_penalty
from memdeck_core.deck import Deck
from memdeck_core.errors import RefusedError
from memdeck_core.journal.new_rows import checked_text, embed_texts
from memdeck_core.journal.operations import RowChanges
from memdeck_core.journal.plan import Change, Plan, shell_command
from memdeck_core.journal.steps import Remove, Step, Update
from memdeck_core.search.withholding import stale_dismissals
from memdeck_core.store.tables.common import MEMORIES
from memdeck_core.store.tables.memory_details import DISMISSALS
from memdeck_core.text.display import one_line
from memdeck_core.text.secrets import MASK, REDACTED, find, mask

_PART_OF_A_MASK = MASK[:3]


def plan_edit(deck: Deck, memory_id: str, text: str) -> Plan:
    memories = deck.memories()
    memory, text = memories.find(memory_id), checked_text(text)
    if text == memory.text:
        return Plan("edit", "Edit 1 memory", notes=["The text is the same as before."])
    _refuse_a_written_mask(memory.text, text)
    embedded = embed_texts(deck, [text])
    steps: list[Step] = [Update(MEMORIES, {memory.id: {"text": text, **embedded.columns[0]}})]
    stale = stale_dismissals(deck, memory, text)
    if stale:
        steps.append(Remove(DISMISSALS, stale))
    plan = Plan(
        kind="edit",
        title="Edit 1 memory",
        changes=[Change(memory.id, "edit", text)],
        operation=RowChanges(steps, basis=memories),
        notes=[f"Before: {one_line(mask(memory.text), 400)}", *embedded.notes],
        command=shell_command("edit", memory.id, "--text", text),
    )
    return lifting_penalty(deck, memory.id, plan)


def _refuse_a_written_mask(old: str, new: str) -> None:
    """Refuse a text that was copied from masked output, and so would overwrite a secret."""
    has_new_mask = new.count(_PART_OF_A_MASK) > old.count(_PART_OF_A_MASK)
    if has_new_mask and any(old[s.start : s.end] not in new for s in find(old)):
        raise RefusedError(
            f"The new text has the mask {MASK} where the memory holds a secret.",
            f"Start from `memdeck show ID --reveal`, or write {REDACTED} to drop the secret.",
        )
