"""What runs on a worker. It imports torch, which the driver does without."""
