"""One module for each command that runs a search, and the driver that they share."""
