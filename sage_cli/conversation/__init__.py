"""`sage run` with no text, and `sage attach NAME`: talking with an agent at a terminal.

What is finished is printed once, into the terminal's own scrollback. Below it a few lines are
redrawn: the paragraph that is being written, the to-do list, the prompt and the status.
"""
