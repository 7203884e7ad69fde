"""MLflow, as a mirror of the journal. It is imported only in a process of its own."""
