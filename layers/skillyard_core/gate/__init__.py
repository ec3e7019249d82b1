"""Who may call a skill, and when a person must agree first."""
