"""OpenCode's conversations, and the plugin's past recalls rebuilt from their traces."""
