"""The analysis job and the processes that run it."""
