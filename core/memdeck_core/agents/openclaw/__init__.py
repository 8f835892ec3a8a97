"""What the two LanceDB memory plugins of OpenClaw have in common."""
