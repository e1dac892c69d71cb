"""What changes, as it changes: histories, agents and awaited tasks. Doors get these from a client.

A stream is woken by the store's wake-ups, and looks again at intervals in case it missed one.
"""
