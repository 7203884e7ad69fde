"""What a search shows: intervals, the audit of its stopping, and the recommendation."""
