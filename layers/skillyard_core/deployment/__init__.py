"""What holds for a whole deployment: its settings, its agents and their scores."""
