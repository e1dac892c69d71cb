"""sage's own agent: its loop, its tools and the models that it can use."""
