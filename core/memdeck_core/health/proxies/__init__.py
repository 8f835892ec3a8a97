"""Product metrics: signs of whether memory helps, for when feedback is rare."""
