"""Starting from other weights: those of a stored model, or of a pretrained encoder."""
