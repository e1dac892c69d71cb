"""The commands of `sage`, by topic."""
