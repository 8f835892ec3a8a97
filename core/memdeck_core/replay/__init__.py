"""OpenCode's conversations, and past recalls rebuilt from them and the store's history."""
