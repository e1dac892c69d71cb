"""Checkpoints, worktrees and merges."""
