"""The table in docs/performance.md. `python -m tests.benchmarks.table --help` says how to run it."""
