"""Flows: reading a file of steps, submitting it, and advancing it step by step."""
