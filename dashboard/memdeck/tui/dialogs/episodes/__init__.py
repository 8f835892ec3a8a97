"""The view of episodes and facts."""
