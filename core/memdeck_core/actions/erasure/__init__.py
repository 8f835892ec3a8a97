"""What erasing a memory and decommissioning a scope have in common."""
