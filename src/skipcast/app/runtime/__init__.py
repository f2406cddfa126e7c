"""Background tasks and the data directory lock."""
