"""The table in docs/performance.md. Run it with `python -m tests.benchmarks.table`."""
