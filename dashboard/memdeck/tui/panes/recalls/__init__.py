"""The Recalls pane, which lists the agent's turns and shows what each was given."""
