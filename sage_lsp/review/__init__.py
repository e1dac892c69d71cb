"""Reviewing an agent's work through standard LSP, in an editor with no plugin to draw a review."""
