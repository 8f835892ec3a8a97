"""The widgets that panes and dialogs share."""
