"""The table of contents of the command line.

The help prints this table and imports no command. A command's module is imported only when
that command runs, so each entry names its function and repeats its first sentence.
"""

from typing import NamedTuple


class CommandEntry(NamedTuple):
    """One command: its name, its function as `module.function` in `commands`, and its summary."""

    name: str
    function: str
    summary: str


SECTIONS = {
    "Looking": (
        CommandEntry("demo", "start.open_demo", "Open the dashboard on a sample store."),
        CommandEntry(
            "doctor", "doctor.doctor_command", "Find what is wrong, with the cause and the remedy."
        ),
        CommandEntry(
            "effectiveness",
            "health.effectiveness",
            "Print what the agent's memory_effectiveness tool would.",
        ),
        CommandEntry(
            "findings",
            "findings.list_findings",
            "List secrets, injections, contradictions, duplicates, junk and more.",
        ),
        CommandEntry("fleet", "health.fleet", "Judge several stores side by side, worst first."),
        CommandEntry(
            "stores",
            "stores.list_stores",
            "List every agent's memory store on this machine, with its active memories.",
        ),
        CommandEntry(
            "health", "health.health_command", "Say whether memory helps, and what to fix first."
        ),
        CommandEntry(
            "history",
            "journal.show_history",
            "List the changes that memdeck has made, newest first.",
        ),
        CommandEntry(
            "index",
            "health.index",
            "Show the tables and vectors on disk, or how much of each index loads.",
        ),
        CommandEntry("list", "memories.list_memories", "List memories, newest first."),
        CommandEntry("name-scope", "scopes.name_scope", "Give a scope a name of your own."),
        CommandEntry(
            "recalls",
            "recalls.list_recalls",
            "List what the agent was given for each question, or show one EVENT in full.",
        ),
        CommandEntry(
            "scopes",
            "scopes.show_scopes",
            "List every scope with its project, counts and last activity.",
        ),
        CommandEntry("search", "search.search_memories", "Find memories by meaning and by words."),
        CommandEntry("show", "memories.show_memory", "Show one memory, with its history."),
        CommandEntry("stats", "health.stats", "Print what the agent's memory_stats tool would."),
        CommandEntry(
            "try-settings",
            "settings.try_settings",
            "Replay recent turns under other agent settings, such as retrieval.recencyBoost=false.",
        ),
    ),
    "Labelling": (
        CommandEntry(
            "audit", "audit.audit_group", "Judge a sample of recalls and skipped captures."
        ),
        CommandEntry(
            "feedback",
            "recalls.feedback",
            "Tell the agent that a memory is useful, wrong or missing.",
        ),
    ),
    "Changing": (
        CommandEntry("clear", "scopes.clear", "Delete every memory of a scope."),
        CommandEntry(
            "consolidate", "memories.consolidate", "Merge the memories that provably say the same."
        ),
        CommandEntry(
            "decommission", "scopes.decommission", "Erase everything of a scope, for good."
        ),
        CommandEntry("delete", "memories.delete", "Delete memories, keeping them in the journal."),
        CommandEntry("demote", "memories.demote", "Move global memories to one project."),
        CommandEntry("disable", "memories.disable", "Hide memories from recall."),
        CommandEntry("edit", "memories.edit", "Correct a memory, and embed it again."),
        CommandEntry("enable", "memories.enable", "Bring back disabled or merged memories."),
        CommandEntry("erase", "memories.erase", "Remove a text from the whole store, for good."),
        CommandEntry("fix", "health.fix_command", "Make the fix of one item that `health` lists."),
        CommandEntry(
            "merge",
            "memories.merge",
            "Settle a close pair: merge it on your word, or keep it apart.",
        ),
        CommandEntry("move", "scopes.move", "Join a stranded scope to a project's present one."),
        CommandEntry("promote", "memories.promote", "Move memories to the global scope."),
        CommandEntry(
            "quarantine",
            "findings.quarantine",
            "List, release or discard the texts that the write gate held back.",
        ),
        CommandEntry("remember", "memories.remember", "Store a memory."),
        CommandEntry("rescope", "memories.rescope", "Move memories to any other scope."),
        CommandEntry("undo", "journal.undo", "Take back an action; by default, the last."),
    ),
    "Upkeep": (
        CommandEntry("backup", "transfer.back_up", "Write every table to one verified file."),
        CommandEntry(
            "compact", "upkeep.compact", "Join the store's files and remove old versions."
        ),
        CommandEntry(
            "completion",
            "start.print_completion",
            "Print the script that lets a shell complete commands, options and scopes.",
        ),
        CommandEntry(
            "expand",
            "search.expand",
            "Have a chat model write questions by which each memory can be found.",
        ),
        CommandEntry("expire", "scopes.expire", "Move one scope's old events to an archive."),
        CommandEntry(
            "export",
            "transfer.export_file",
            "Write memories to JSON Lines, JSON, CSV, Parquet or Markdown.",
        ),
        CommandEntry(
            "import",
            "transfer.import_file",
            "Add the memories in a file or a folder of Markdown notes, or bring back an archive.",
        ),
        CommandEntry(
            "keep-history",
            "upkeep.set_history_length",
            "Set how far back audits can rebuild recalls.",
        ),
        CommandEntry(
            "reconcile", "journal.reconcile", "Apply again what a running agent has overwritten."
        ),
        CommandEntry(
            "reembed",
            "upkeep.reembed",
            "Move the store to the embedder's model, or mend its damaged vectors.",
        ),
        CommandEntry("reindex", "upkeep.reindex", "Build the indexes that the agent looks for."),
        CommandEntry("repair", "upkeep.repair", "Make a damaged store writable again."),
        CommandEntry(
            "restore",
            "transfer.restore",
            "Replace the store with a backup, keeping the old one beside it.",
        ),
    ),
    "Serving": (
        CommandEntry(
            "connect", "connecting.connect", "Make memdeck the memory of OpenCode or Claude Code."
        ),
        CommandEntry(
            "disconnect",
            "connecting.disconnect",
            "Take out what `connect` added, and put back what it switched off.",
        ),
        CommandEntry(
            "mcp",
            "serving.serve_mcp",
            "Serve the tools to an MCP client, over standard input and output.",
        ),
        CommandEntry(
            "mcp-config",
            "serving.print_mcp_config",
            "Print the settings that connect OpenCode and Claude Code to memdeck.",
        ),
        CommandEntry("serve", "serving.serve", "Serve REST, and MCP at /mcp."),
        CommandEntry(
            "token",
            "serving.token",
            "Print a token for the user named by --user, signed with MEMDECK_JWT_SECRET.",
        ),
        CommandEntry("tool", "tools.run_tool", "Call one of the tools that agents use."),
    ),
    "Episodes and facts": (
        CommandEntry(
            "backfill", "episodes.backfill", "Read a project's past conversations into episodes."
        ),
        CommandEntry(
            "episodes",
            "episodes.episode_commands",
            "List, label or delete episodes, and see how their queue is doing.",
        ),
        CommandEntry(
            "facts",
            "episodes.fact_commands",
            "List, label, invalidate or delete the facts learned from episodes.",
        ),
        CommandEntry(
            "worker",
            "episodes.run_worker",
            "Turn queued messages into episodes and facts, with no server.",
        ),
    ),
    "Evaluating": (
        CommandEntry(
            "benchmark-ci-gate",
            "benchmarks.run_ci_gate",
            "Exit with status 3 if any benchmark is worse in the candidate than in the base.",
        ),
        CommandEntry(
            "benchmark-compare", "benchmarks.compare_two_runs", "Compare two runs, case by case."
        ),
        CommandEntry(
            "benchmark-convert",
            "benchmarks.convert_to_pack",
            "Make a pack of LoCoMo's file, or of a file of openHas's cases.",
        ),
        CommandEntry(
            "benchmark-from-labels",
            "benchmarks.pack_labels",
            "Make a pack of audit labels and feedback.",
        ),
        CommandEntry(
            "benchmark-import",
            "benchmarks.install_pack",
            "Check a pack, and copy it into the eval store.",
        ),
        CommandEntry(
            "benchmark-run",
            "benchmarks.run_benchmark",
            "Run a pack through the agent's search, and keep the summary.",
        ),
        CommandEntry(
            "benchmark-runs",
            "benchmarks.list_runs",
            "List the runs of one pack, or of all, oldest first.",
        ),
        CommandEntry(
            "benchmark-status",
            "benchmarks.show_status",
            "Sum up the packs, runs and shadow records, and list the invalid files.",
        ),
        CommandEntry(
            "benchmark-validate",
            "benchmarks.check_pack",
            "Check a pack: a manifest, or the folder that holds one.",
        ),
        CommandEntry(
            "objective-state-search",
            "objective_state.search_snapshots",
            "Find snapshots by their words.",
        ),
        CommandEntry(
            "objective-state-status",
            "objective_state.show_status",
            "Sum up the snapshots of what tools did, and list the invalid files.",
        ),
        CommandEntry(
            "tune",
            "benchmarks.propose_ranker",
            "Propose a ranker, and settings for the agent, from a pack or from your labels.",
        ),
        CommandEntry(
            "tune-apply",
            "benchmarks.use_ranker",
            "Search with a ranker: a tuning's id, a ranker's file, or `untuned`.",
        ),
    ),
}
"""The commands under each heading of `--help-all`."""

COMMANDS = {entry.name: entry for entries in SECTIONS.values() for entry in entries}

EVERYDAY = (
    "health",
    "fix",
    "recalls",
    "audit",
    "findings",
    "list",
    "search",
    "erase",
    "undo",
    "connect",
    "doctor",
    "demo",
)
"""The commands that `--help` lists, in the order of a weekly review."""
