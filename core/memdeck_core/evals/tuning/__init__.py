"""Learning a ranker, and the best of the plugin's settings, from labelled cases."""
