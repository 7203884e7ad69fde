"""What a search shows in a terminal: a live table while it runs, and a summary."""
