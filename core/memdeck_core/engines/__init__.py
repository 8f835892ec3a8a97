"""Where the long jobs run: in this process, or as Ray tasks."""
