"""Files, then examples, then a prepared corpus, then batches."""
