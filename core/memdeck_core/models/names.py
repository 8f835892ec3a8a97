"""The values of `--embedder`. `--help` reads this file, so it imports nothing."""

EMBEDDERS = ("ollama", "openai", "local", "builtin")
NO_EMBEDDER = "none"
