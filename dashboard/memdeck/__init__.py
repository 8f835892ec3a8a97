"""memdeck's front ends: the dashboard, the command line and the servers."""
