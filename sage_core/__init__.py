"""The engine behind every door. Its one public module is `sage_core.runtime`."""
