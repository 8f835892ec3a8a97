"""Claude Code and its auto memory: Markdown files, an index for each project, and transcripts."""
