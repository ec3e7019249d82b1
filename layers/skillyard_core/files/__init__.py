"""Users' files as text, YAML and JSON with line numbers, and the problems found in them."""
