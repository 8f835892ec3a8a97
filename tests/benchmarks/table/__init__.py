"""The table in docs/development/benchmarks.md. Run it with `python -m tests.benchmarks.table`."""
