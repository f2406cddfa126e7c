"""Outbound HTTP, with an address policy that blocks private networks."""
