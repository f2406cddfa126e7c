"""Training for the published methods that Skipcast is compared with."""
