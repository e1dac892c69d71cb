"""The ways to reach a model. Each is one module, with a subclass of `base.Model`."""
