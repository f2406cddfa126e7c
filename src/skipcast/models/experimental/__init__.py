"""Opt-in models from the papers, imported only when a setting selects one."""
