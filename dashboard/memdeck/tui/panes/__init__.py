"""The panes. Each `Pane` that a module or package here exposes gets a tab."""
