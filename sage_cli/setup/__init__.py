"""Registering sage with other programs, in their own settings."""
