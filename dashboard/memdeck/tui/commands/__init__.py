"""The commands. Each `Command` that a module here exposes gets its key and a palette entry."""
