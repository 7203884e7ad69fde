"""What the results show: rankings, intervals, the front, and the `Decision` that every view reads."""
