"""The table of contents: `--help` prints it, and a command is loaded from it when it is run.

A line gives a command's name, its module in `commands`, and the first sentence of its docstring.
It is plain text so that `--help` has nothing to import.
"""

from typing import NamedTuple

_TABLE = """
Looking
  demo (demo) Open the dashboard on a sample store.
  doctor (doctor) Find what is wrong, with the cause and the remedy.
  effectiveness (health) Print what the plugin's memory_effectiveness would.
  findings (findings) List secrets, injections, contradictions, duplicates, junk and more.
  fleet (fleet) Judge several stores side by side, worst first.
  health (health) Judge the metrics, and say what to do next.
  history (memories) List the changes that memdeck has made, newest first.
  index (health) Show the tables on disk, and the state of the vectors.
  list (memories) List memories, newest first.
  name-scope (scopes) Give a scope a name of your own.
  recalls (recalls) List automatic recalls with their query, memories and reply, or show one EVENT.
  scopes (scopes) List every scope with its project, counts and last activity.
  search (search) Find memories by meaning and by words.
  show (memories) Show one memory, with its history.
  stats (health) Print what the plugin's memory_stats would.
  try-settings (doctor) Replay recent turns under other plugin settings, such as retrieval.recencyBoost=false.
Labelling
  audit (audit) Judge a sample of recalls and skipped captures.
  feedback (feedback) Tell the plugin that a memory is useful, wrong or missing.
Changing
  clear (changes) Delete every memory of a scope.
  consolidate (consolidate) Merge the memories that provably say the same.
  decommission (erasure) Erase everything of a scope, for good.
  delete (changes) Delete memories, keeping them in the journal.
  demote (changes) Move global memories to one project.
  disable (changes) Hide memories from recall.
  edit (changes) Correct a memory, and embed it again.
  enable (changes) Bring back disabled or merged memories.
  erase (erasure) Remove a text from the whole store, for good.
  merge (consolidate) Settle a close pair: merge it on your word, or keep it apart.
  move (changes) Join a stranded scope to a project's present one.
  promote (changes) Move memories to the global scope.
  quarantine (quarantine) List, release or discard the texts that the write gate held back.
  remember (changes) Store a memory.
  rescope (changes) Move memories to any other scope.
  undo (changes) Take back an action; by default, the last.
Upkeep
  backup (transfer) Write every table to one verified file.
  compact (upkeep) Join the store's files and remove old versions.
  completion (completion) Print the script that lets a shell complete commands, options and scopes.
  expand (search) Have a chat model write questions by which each memory can be found.
  expire (upkeep) Move one scope's old events to an archive.
  export (transfer) Write memories to JSON Lines, JSON, CSV, Parquet or Markdown.
  import (transfer) Add the memories in a file, or bring back an archive.
  keep-history (upkeep) Set how far back audits can rebuild recalls.
  reconcile (upkeep) Apply again what a running plugin has overwritten.
  reembed (reembed) Move the store to the embedder's model, or mend its damaged vectors.
  reindex (upkeep) Build the indexes that the plugin looks for.
  repair (upkeep) Make a damaged store writable again.
  restore (transfer) Replace the store with a backup, keeping the old one beside it.
Serving
  mcp (serving) Serve the tools to an MCP client, over standard input and output.
  mcp-config (serving) Print the settings that connect OpenCode and Claude Code to memdeck.
  serve (serving) Serve REST, and MCP at /mcp.
  token (serving) Print a token for the user named by --user, signed with MEMDECK_JWT_SECRET.
  tool (tool) Call a tool by the plugin's name for it.
Episodes and facts
  backfill (backfill) Read a project's past OpenCode conversations into episodes.
  episodes (episodes) List, label or delete episodes, and see how their queue is doing.
  facts (episodes) List, label, invalidate or delete the facts learned from episodes.
  worker (backfill) Turn queued messages into episodes and facts, with no server.
Evaluating
  benchmark-ci-gate (benchmark_runs) Exit with status 3 if any benchmark is worse in the candidate than in the base.
  benchmark-compare (benchmark_runs) Compare two runs, case by case.
  benchmark-convert (benchmark_packs) Make a pack of LoCoMo's file, or of a file of openHas's cases.
  benchmark-from-labels (benchmark_packs) Make a pack of audit labels and feedback.
  benchmark-import (benchmark_packs) Check a pack, and copy it into the eval store.
  benchmark-run (benchmark_runs) Run a pack through memdeck's search, and keep the summary.
  benchmark-runs (benchmark_runs) List the runs of one pack, or of all, oldest first.
  benchmark-status (benchmark_runs) Sum up the packs, runs and shadow records, and list the invalid files.
  benchmark-validate (benchmark_packs) Check a pack: a manifest, or the folder that holds one.
  objective-state-search (objective_state) Find snapshots by their words.
  objective-state-status (objective_state) Sum up the snapshots of what tools did, and list the invalid files.
  tune (tune) Propose a ranker, and settings for the plugin, from a pack or from your labels.
  tune-apply (tune) Search with a ranker: a tuning's id, a ranker's file, or `untuned`.
"""  # noqa: E501


class Entry(NamedTuple):
    heading: str
    module: str
    summary: str


def _read(table: str) -> dict[str, Entry]:
    entries, heading = {}, ""
    for line in table.strip().splitlines():
        if line.startswith(" "):
            name, module, summary = line.split(maxsplit=2)
            entries[name] = Entry(heading, module.strip("()"), summary)
        else:
            heading = line
    return entries


CONTENTS = _read(_TABLE)


def sections() -> dict[str, list[str]]:
    """Each heading, with the names of the commands under it."""
    found: dict[str, list[str]] = {}
    for name, entry in CONTENTS.items():
        found.setdefault(entry.heading, []).append(name)
    return found
