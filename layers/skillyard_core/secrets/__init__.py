"""The vault, for those who write secrets and for the platform's own."""
