def on_change(event):
    """Having one gives the deployment a function for its policies."""
