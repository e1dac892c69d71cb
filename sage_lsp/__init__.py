"""The language server: sage in an editor."""
