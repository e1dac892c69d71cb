"""Writes the files that follow from the verbs' signatures and from `sage_core.protocol`."""
