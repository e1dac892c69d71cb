"""Turns that run on a Dask cluster.

    on the user's machine              on a worker
    remote    one turn, and its files  host    the process that performs it
    seat      a slot, won from Dask    worker  `sage worker`, which starts that process
    origin    the agent's files        mirror  their copy

The Dask task only holds a slot. The turn itself is given to the worker that has the slot, so
Dask may move or repeat its task and never repeat any work. Only `seat`, `worker` and `terms`
import Dask.
"""
