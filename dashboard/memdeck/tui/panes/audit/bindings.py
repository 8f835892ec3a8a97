"""The bindings for labelling, which an audit shares with the open turn of the Recalls pane."""

from textual.binding import Binding

from memdeck.tui.keys import default_key


def audit_key(name: str, keys: str, action: str, tooltip: str, label: str = "") -> Binding:
    """Return the binding `audit.NAME`. It is in the key bar only if it has a label."""
    binding_id = f"audit.{name}"
    keys = default_key(keys, binding_id)
    return Binding(keys, action, label, show=bool(label), id=binding_id, tooltip=tooltip)


TURN_BINDINGS = (
    audit_key("yes", "r", "yes", "Label the memory as relevant, or needed"),
    audit_key("misleading", "m", "misleading", "Label the memory as misleading"),
    audit_key("usual", "n", "usual", "Label as noise, not needed, or rightly skipped"),
    audit_key("unsure", "t", "unsure", "Say that you cannot tell", "can't tell"),
    audit_key("read", "i", "read(False)", "Read the texts in full", "read"),
    audit_key("reveal", "v", "read(True)", "Read the texts with secrets revealed"),
    Binding("up,k", "cursor(-1)", "memory above", show=False, id="audit.up"),
    Binding("down,j", "cursor(1)", "memory below", show=False, id="audit.down"),
    Binding("pageup", "page(-1)", "reply up", show=False, id="audit.page-up"),
    Binding("pagedown", "page(1)", "reply down", show=False, id="audit.page-down"),
)
