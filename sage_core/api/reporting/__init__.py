"""Telling someone who was away what happened, what it cost, and what needs them."""
