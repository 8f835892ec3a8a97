"""What is wrong with what is stored, as a ranked list of things to fix."""
