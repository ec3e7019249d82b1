"""Deciding a call that waits, and running it once it is approved."""
