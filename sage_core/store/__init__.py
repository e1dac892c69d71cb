"""The files under `$SAGE_HOME`, and every change made to them."""
