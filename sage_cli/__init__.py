"""The `sage` command and the `ll-*` filters."""
