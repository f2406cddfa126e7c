"""The `skipcast` command."""
