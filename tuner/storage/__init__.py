"""Where a search lives: a folder or a bucket, who may write to it, and which checkpoints it keeps."""
