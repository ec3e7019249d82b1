"""The skills that people teach an agent. Their public types are in `skillyard.policies`."""
