"""Moving work between worktrees and their checkout: what merge, sync, land and pr share."""
