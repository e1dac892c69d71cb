"""Carrying an agent's files to a worker, and its changes back."""
