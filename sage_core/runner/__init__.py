"""The process that works through one agent's queue."""
