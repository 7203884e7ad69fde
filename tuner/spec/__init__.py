"""What a search is asked to do: from a search file to a checked `SearchSpec`."""
