"""The list of all tools, and calling one."""

from collections.abc import Mapping
from contextlib import nullcontext
from difflib import get_close_matches
from typing import Any

from pydantic import ValidationError

from memdeck_core import journal, search
from memdeck_core.errors import MemdeckError, NotFoundError
from memdeck_core.text.display import one_line
from memdeck_core.tools import (
    changing,
    conversations,
    explaining,
    feedback,
    ports,
    reports,
    searching,
    tasks,
    writing,
)
from memdeck_core.tools.caller import Caller
from memdeck_core.tools.priority import RecallPriority
from memdeck_core.tools.tool import A, ArgumentsError, Impact, Reply, Tool

_TOOLS: tuple[Tool[Any], ...] = (
    writing.memory_remember,
    writing.memory_capture,
    writing.memory_ingest,
    writing.memory_annotate,
    searching.memory_search,
    searching.memory_recall,
    searching.memory_report_reply,
    searching.memory_session_reset,
    searching.memory_surface,
    searching.memory_global_list,
    explaining.memory_why,
    explaining.memory_explain_recall,
    explaining.memory_citation,
    explaining.memory_validate_citation,
    feedback.memory_feedback_missing,
    feedback.memory_feedback_wrong,
    feedback.memory_feedback_useful,
    feedback.memory_feedback_withdraw,
    changing.memory_delete,
    changing.memory_forget,
    changing.memory_clear,
    changing.memory_scope_promote,
    changing.memory_scope_demote,
    changing.memory_consolidate,
    changing.memory_consolidate_all,
    changing.memory_link,
    changing.memory_settle,
    changing.memory_session_compacted,
    changing.memory_event_cleanup,
    conversations.add_message,
    conversations.benchmark_add_messages,
    conversations.benchmark_flush,
    conversations.benchmark_job_status,
    conversations.context_pre_retrieve,
    conversations.retrieve_memory,
    conversations.recent_memory,
    reports.memory_stats,
    reports.memory_effectiveness,
    reports.memory_dashboard,
    reports.memory_what_did_you_learn,
    tasks.task_episode_create,
    tasks.task_episode_export,
    tasks.task_episode_query,
    tasks.task_episode_erase,
    tasks.memory_kpi,
    tasks.objective_state_record,
    tasks.objective_state_search,
    ports.memory_port_plan,
)

_EVERYDAY_TOOLS: tuple[tuple[Tool[Any], tuple[str, ...]], ...] = (
    (searching.memory_search, ("query",)),
    (writing.memory_remember, ("text",)),
    (feedback.memory_feedback_useful, ("id", "helpful")),
    (feedback.memory_feedback_wrong, ("id", "reason")),
    (changing.memory_forget, ("id", "confirm")),
)
"""What a connected agent is shown, with which arguments. Each costs tokens in every request."""


def everyday_schemas() -> dict[str, dict[str, Any]]:
    """Return the schema of each tool that a connected agent is shown, by the tool's name."""
    schemas = {}
    for tool, shown in _EVERYDAY_TOOLS:
        fields = tool.arguments.model_json_schema()["properties"]
        properties = {
            name: {key: fields[name][key] for key in ("type", "description") if key in fields[name]}
            for name in shown
        }
        schemas[tool.name] = {"type": "object", "properties": properties, "required": list(shown)}
    return schemas


def all_tools() -> dict[str, Tool[Any]]:
    """Return every tool by name, in alphabetical order."""
    return {tool.name: tool for tool in sorted(_TOOLS, key=lambda tool: tool.name)}


def find_tool(name: str) -> Tool[Any]:
    """Return the tool with this name, or raise an error that suggests a similar one."""
    tools = all_tools()
    if name in tools:
        return tools[name]
    similar = get_close_matches(name[:100], tools, n=1)
    hint = f"Did you mean {similar[0]}? " if similar else ""
    raise NotFoundError(
        f"There is no tool '{one_line(name, 60)}'.", f"{hint}`memdeck tool` lists them."
    )


def call_tool(caller: Caller, name: str, arguments: Mapping[str, Any]) -> Reply:
    """Check the arguments and run the named tool. Raise `MemdeckError` if it refuses or fails."""
    tool = find_tool(name)
    try:
        checked = tool.arguments.model_validate(arguments)
    except ValidationError as error:
        raise ArgumentsError.from_pydantic(error.errors()) from None
    return run_tool(caller, tool, checked)


def run_tool(caller: Caller, tool: Tool[A], arguments: A) -> Reply:
    """Run a tool with arguments that are already checked.

    Every tool's reply and error passes through here, and loses what the caller may not see.
    """
    from memdeck_core.tools.recalling import RecallLedger

    if tool.needs_operator:
        caller.require_operator(tool.name)
    if tool.uses_gate:
        caller.deck.shared(RecallPriority).give_way()
    try:
        if tool.impact in (Impact.READS, Impact.DESTROYS):
            caller.deck.shared(RecallLedger).settle()  # The tool must see the recalls before it.
        with journal.on_behalf_of_agent() if caller.is_agent else nullcontext():
            reply = tool.run(caller, arguments)
    except MemdeckError as error:
        caller.censor(error)
        raise
    if caller.remote and tool.impact in (Impact.ADDS, Impact.DESTROYS):
        # These report what was done, in notes and receipts that can name the server's files.
        reply = reply.rewritten(caller.without_store_paths)
    return reply.masked(search.masker(caller.deck))
