"""Child processes: starting them, talking to them, and ending all that they leave behind."""
