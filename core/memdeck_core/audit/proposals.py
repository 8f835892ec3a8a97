"""Labels proposed by a chat model. They are kept apart, and never count as the operator's."""

from dataclasses import dataclass
from functools import cache, partial
from typing import Any, Literal

from pydantic import BaseModel, create_model

from memdeck_core.audit.exhibits import Exhibit, exhibits
from memdeck_core.audit.model import LABELS, Audit, Kind, Step
from memdeck_core.audit.records import save_labels
from memdeck_core.audit.result import audit_json
from memdeck_core.deck import Deck
from memdeck_core.errors import ModelError
from memdeck_core.models.chat import Chat, ask_shortening, require_chat
from memdeck_core.progress import Progress, no_progress
from memdeck_core.text.display import counted

_LONGEST_TEXT = 2000
_FAILURES_IN_A_ROW = 3
_ROLE = "You review a coding assistant's long-term memory. "
_TASKS = {
    Kind.RECALL: (
        "The memories were put in the assistant's prompt for the user's message. Label each: "
        "relevant if it helps with that message, misleading if it points the wrong way, noise if "
        "it does neither, unsure if you cannot tell. Most are noise."
    ),
    Kind.PASSED_OVER: (
        "The memories were stored, and left out of the assistant's prompt for the user's message. "
        "Label each: should-have-been-recalled if it would clearly have helped with that message, "
        "rightly-passed-over if not, unsure if you cannot tell."
    ),
    Kind.RETRIEVAL: (
        "The memories were retrieved for the message. Label each: relevant if it helps with that "
        "message, misleading if it points the wrong way, noise if it does neither, unsure if you "
        "cannot tell."
    ),
    Kind.SKIP: (
        "The reply was not stored as a memory. Label it: missed if it holds a fact, decision or "
        "preference that will matter in later sessions and that the nearest memory lacks, "
        "rightly-skipped if not, unsure if you cannot tell."
    ),
}


@dataclass(frozen=True)
class Proposed:
    audit: Audit
    model: str
    count: int
    unanswered: int
    """Items whose texts are unknown, or for which the model's answer could not be used."""

    def to_json(self) -> dict[str, Any]:
        return {
            **audit_json(self.audit),
            "model": self.model,
            "proposed": self.count,
            "unanswered": self.unanswered,
            "model_labelled": {item: mark.label for item, mark in self.audit.proposals.items()},
        }

    def __str__(self) -> str:
        left = f", and none for {counted(self.unanswered, 'item')}" if self.unanswered else ""
        return (
            f"{self.model} proposed {counted(self.count, 'label')}{left}. They are shown as "
            "model-labelled, and do not count as yours."
        )


def propose_labels(
    deck: Deck, audit: Audit, progress: Progress = no_progress, *, again: bool = False
) -> Proposed:
    """One call a step, each saved as it comes. The model sees no secret and no operator's label."""
    deck.store.require_writable()
    chat = require_chat(deck.settings)
    steps = [s for s in audit.steps if again or any(i.id not in audit.proposals for i in s.items)]
    count, failures = 0, []
    for done, (step, exhibit) in enumerate(exhibits(deck, audit, steps, progress).items()):
        progress(f"Asking {chat.model}", done, len(steps))
        try:
            labels = ask_shortening(partial(_ask, chat, step, exhibit.masked()), _LONGEST_TEXT)
        except ModelError as error:
            failures.append(error)
            if len(failures) == _FAILURES_IN_A_ROW:
                raise
            continue
        if labels:
            audit = save_labels(deck, audit, labels, model=chat.model)
            count, failures = count + len(labels), []
    if failures and not count:
        raise failures[-1]
    return Proposed(audit, chat.model, count, sum(len(step.items) for step in steps) - count)


def _ask(chat: Chat, step: Step, exhibit: Exhibit, longest: int) -> dict[str, str]:
    data: dict[str, Any] = {
        "message": _cut(exhibit.message.text, longest),
        "reply": _cut(exhibit.reply.text, longest),
    }
    if step.kind is Kind.SKIP:
        asked = {"reply": step.items[0].id} if exhibit.reply.text else {}
        data["nearest_memory"] = exhibit.nearest and _cut(exhibit.nearest.text, longest)
    else:
        known = [
            item for item, memory in exhibit.memories.items() if memory.text and data["message"]
        ]
        asked = {f"memory_{number}": item for number, item in enumerate(known, 1)}
        data |= {name: _cut(exhibit.memories[item].text, longest) for name, item in asked.items()}
    if not asked:
        return {}
    answer = chat.ask(_ROLE + _TASKS[step.kind], data, _shape(step.kind, tuple(asked)))
    return {asked[name]: label for name, label in answer.value.model_dump().items()}


@cache
def _shape(kind: Kind, names: tuple[str, ...]) -> type[BaseModel]:
    """A field for each item, so that an answer can neither skip one nor invent one."""
    labels: Any = Literal[tuple(label.value for label in LABELS[kind])]
    fields: dict[str, Any] = dict.fromkeys(names, (labels, ...))
    return create_model("Labels", **fields)


def _cut(text: str | None, longest: int) -> str | None:
    return text and text[:longest]
