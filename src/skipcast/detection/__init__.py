"""Pure functions from evidence to ads."""
