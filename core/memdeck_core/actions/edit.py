"""Correcting a memory's text."""

from memdeck_core.actions.new_rows import checked_text, embed_texts
from memdeck_core.actions.plan import Change, Plan, shell_command
from memdeck_core.actions.steps import Update
from memdeck_core.deck import Deck
from memdeck_core.store.tables.plugin import MEMORIES
from memdeck_core.text.display import one_line
from memdeck_core.text.secrets import mask


def plan_edit(deck: Deck, memory_id: str, text: str) -> Plan:
    memories = deck.memories()
    memory, text = memories.find(memory_id), checked_text(text)
    if text == memory.text:
        return Plan("edit", "Edit 1 memory", notes=["The text is the same as before."])
    embedded = embed_texts(deck, [text])
    return Plan(
        kind="edit",
        title="Edit 1 memory",
        changes=[Change(memory.id, "edit", text)],
        steps=[Update(MEMORIES, {memory.id: {"text": text, **embedded.columns[0]}})],
        basis=memories,
        notes=[f"Before: {one_line(mask(memory.text), 400)}", *embedded.notes],
        command=shell_command("edit", memory.id, "--text", text),
    )
