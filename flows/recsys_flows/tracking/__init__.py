"""Everything that is written to MLflow, and read back from it."""
