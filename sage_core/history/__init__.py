"""An agent's log of events, and the folds over it: output, context and transcripts."""
