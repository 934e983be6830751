"""Many tasks, each in a clone and a process of its own, on this machine or on a Ray cluster."""
