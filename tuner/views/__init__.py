"""Ways to show a search: the terminal, the report, MLflow and result files. They decide nothing."""
