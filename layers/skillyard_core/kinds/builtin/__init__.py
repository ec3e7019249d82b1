"""The skills that the router answers itself."""
