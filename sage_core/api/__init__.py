"""What the doors call: the verbs, who may use them, and what they return."""
