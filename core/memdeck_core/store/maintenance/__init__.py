"""Looking after Lance tables: measuring, compacting, purging, repairing and replacing them."""
