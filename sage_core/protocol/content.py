"""What a task can hold beside its text."""

ATTACHMENTS_HEADING = "\n\n## Attached from the editor\n\n"
"""What parts a message from its attachments. Stored histories hold it, so it cannot change."""
