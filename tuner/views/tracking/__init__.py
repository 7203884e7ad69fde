"""MLflow, as a mirror of the journal. A search imports it only in a process of its own."""
