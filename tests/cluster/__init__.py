"""A package, so that its scheduler and workers end with its last test."""
