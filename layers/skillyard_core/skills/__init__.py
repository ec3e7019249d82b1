"""A skill of any kind: its shape, its inputs and its stored versions."""
