"""The only importer of Ray. Import `environment` first: Ray reads some of its variables on import."""
