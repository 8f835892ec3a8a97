"""Learning a ranker, and the best settings for the agent, from labelled cases."""
