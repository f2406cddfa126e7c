"""Types and utilities that all other packages share. Imports no web or model library."""
