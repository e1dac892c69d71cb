"""Turns that run on a Dask cluster.

    on the user's machine                on a worker
    executor     one turn, and its files   turn_host    the process that performs it
    slot         a slot, won from Dask     worker       `sage worker`, which starts that process
    sync.origin  the agent's files         sync.mirror  their copy

The Dask task only holds a slot. The turn itself is given to the worker that has the slot, so
Dask may move or repeat its task and never repeat any work. Only `slot`, `worker` and `connection`
import Dask.
"""
