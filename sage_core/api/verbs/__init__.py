"""The operations. Each is one function, in a module of its own name."""
