"""The Evals pane, which shows whether a change made recall better or worse."""
