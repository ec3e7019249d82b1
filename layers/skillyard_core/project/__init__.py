"""Loads and checks a project's folder, and publishes it as a release."""
