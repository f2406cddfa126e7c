"""Downloaded audio and its in-memory state."""
