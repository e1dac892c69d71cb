"""sage's own agent: the reducer, the loop, its tools and its models."""
