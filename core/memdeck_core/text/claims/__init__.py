"""What a memory claims, and whether two memories say the same or contradict each other."""
