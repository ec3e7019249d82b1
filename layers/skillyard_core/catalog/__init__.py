"""Publishing skills, and listing, searching and loading them."""
