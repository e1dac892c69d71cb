"""The tools that sage's own agent offers its model."""
