"""Bytes in a folder or a bucket, and the lease that admits one writer. It knows nothing of searches."""
