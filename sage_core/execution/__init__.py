"""Running a turn: finding its runtime, building its environment, starting its processes."""
