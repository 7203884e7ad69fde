"""MLflow, as a mirror of the journal. Only `mirror` and `store` import it, and only in a process of their own."""
