"""An agent taken apart into Unix filters over its history."""
