"""Who is asking: people, keys, and the principal that a credential stands for."""
