"""`report.html` and the exported tables. They need the search's folder, and neither Ray, MLflow nor torch."""
