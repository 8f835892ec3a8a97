"""Labels that a chat model proposes. They are kept apart, and never count as the operator's."""

from dataclasses import dataclass
from functools import cache, partial
from typing import Any, Literal

from pydantic import BaseModel, create_model

from memdeck_core.audit.evidence import StepEvidence, step_evidence
from memdeck_core.audit.model import LABELS, Audit, AuditStep, ItemKind
from memdeck_core.audit.records import save_labels
from memdeck_core.audit.results import audit_json
from memdeck_core.deck import Deck
from memdeck_core.errors import ModelError
from memdeck_core.models.chat import Chat, ask_shortening, require_chat
from memdeck_core.progress import Progress, no_progress
from memdeck_core.text.display import counted

_MAX_TEXT_CHARS = 2000
_MAX_FAILURES_IN_A_ROW = 3
_ROLE = "You review a coding assistant's long-term memory. "
_TASKS = {
    ItemKind.RECALL: (
        "The memories were put in the assistant's prompt for the user's message. Label each: "
        "relevant if it helps with that message, misleading if it points the wrong way, noise if "
        "it does neither, unsure if you cannot tell. Most are noise."
    ),
    ItemKind.PASSED_OVER: (
        "The memories were stored, and left out of the assistant's prompt for the user's message. "
        "Label each: should-have-been-recalled if it would clearly have helped with that message, "
        "rightly-passed-over if not, unsure if you cannot tell."
    ),
    ItemKind.SEARCH: (
        "The assistant searched its memory for the message, and found the memories. Label each: "
        "relevant if it is what was looked for, misleading if it points the wrong way, noise if it "
        "does neither, unsure if you cannot tell."
    ),
    ItemKind.RETRIEVAL: (
        "The memories were retrieved for the message. Label each: relevant if it helps with that "
        "message, misleading if it points the wrong way, noise if it does neither, unsure if you "
        "cannot tell."
    ),
    ItemKind.SKIP: (
        "The reply was not stored as a memory. Label it: missed if it holds a fact, decision or "
        "preference that will matter in later sessions and that the nearest memory lacks, "
        "rightly-skipped if not, unsure if you cannot tell."
    ),
}


@dataclass(frozen=True)
class ProposedLabels:
    """The outcome of asking a model to label an audit."""

    audit: Audit
    model: str
    count: int
    unanswered: int
    """Items whose texts are unknown, or for which the model's answer could not be used."""

    def to_json(self) -> dict[str, Any]:
        """Return the counts, and every label that a model has proposed for the audit."""
        return {
            **audit_json(self.audit),
            "model": self.model,
            "proposed": self.count,
            "unanswered": self.unanswered,
            "model_labelled": {item: mark.label for item, mark in self.audit.proposals.items()},
        }

    def __str__(self) -> str:
        rest = f", and none for {counted(self.unanswered, 'item')}" if self.unanswered else ""
        return (
            f"{self.model} proposed {counted(self.count, 'label')}{rest}. They are shown as "
            "model-labelled, and do not count as yours."
        )


def propose_labels(
    deck: Deck, audit: Audit, progress: Progress = no_progress, *, again: bool = False
) -> ProposedLabels:
    """Ask the chat model about each step that lacks proposals, or with `again` about every step.

    Each answer is saved as it comes. The model sees no secret and none of the operator's labels.
    """
    deck.store.require_writable()
    chat = require_chat(deck.settings)
    steps = [step for step in audit.steps if again or not _has_proposals(audit, step)]
    label_count = 0
    failures: list[ModelError] = []
    for done, (step, evidence) in enumerate(step_evidence(deck, audit, steps, progress).items()):
        progress(f"Asking {chat.model}", done, len(steps))
        try:
            labels = ask_shortening(partial(_ask, chat, step, evidence.masked()), _MAX_TEXT_CHARS)
        except ModelError as error:
            failures.append(error)
            if len(failures) == _MAX_FAILURES_IN_A_ROW:
                raise
            continue
        if labels:
            audit = save_labels(deck, audit, labels, model=chat.model)
            label_count += len(labels)
            failures.clear()
    if failures and not label_count:
        raise failures[-1]
    item_count = sum(len(step.items) for step in steps)
    return ProposedLabels(audit, chat.model, label_count, unanswered=item_count - label_count)


def _has_proposals(audit: Audit, step: AuditStep) -> bool:
    return all(item.id in audit.proposals for item in step.items)


def _ask(chat: Chat, step: AuditStep, evidence: StepEvidence, max_chars: int) -> dict[str, str]:
    """Return the model's labels by item id. Items whose texts are unknown are not asked about."""
    texts = {"message": evidence.message.text, "reply": evidence.reply.text}
    item_ids = {}  # By the name under which the model sees each item.
    if step.kind is ItemKind.SKIP:
        texts["nearest_memory"] = evidence.nearest.text if evidence.nearest else None
        if evidence.reply.text:
            item_ids["reply"] = step.items[0].id
    elif evidence.message.text:
        for item_id, memory in evidence.memories.items():
            if memory.text:
                name = f"memory_{len(item_ids) + 1}"
                item_ids[name] = item_id
                texts[name] = memory.text
    if not item_ids:
        return {}
    shortened = {name: text[:max_chars] if text else text for name, text in texts.items()}
    schema = _answer_schema(step.kind, tuple(item_ids))
    answer = chat.ask(_ROLE + _TASKS[step.kind], shortened, schema)
    return {item_ids[name]: label for name, label in answer.value.model_dump().items()}


@cache
def _answer_schema(kind: ItemKind, names: tuple[str, ...]) -> type[BaseModel]:
    """Return a model with a field for each item, so that an answer cannot skip or invent one."""
    labels: Any = Literal[tuple(label.value for label in LABELS[kind])]
    fields: dict[str, Any] = dict.fromkeys(names, (labels, ...))
    return create_model("Labels", **fields)
