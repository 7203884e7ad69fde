"""Which job runs when, and on what share of the hardware; and how long that will take. No Ray here."""
