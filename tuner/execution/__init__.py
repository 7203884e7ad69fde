"""The only importer of Ray. Set the variables in `environment` first: Ray reads some of them on import."""
