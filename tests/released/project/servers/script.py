"""It is bundled, and never started."""
