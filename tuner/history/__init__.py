"""What has happened in a search: its events, their journal, the state they add up to, and its stored files."""
