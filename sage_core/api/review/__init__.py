"""Reading and undoing an agent's changes: what diff, discard, comment, review and rewind share."""
