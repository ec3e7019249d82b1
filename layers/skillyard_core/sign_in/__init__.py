"""Signing in: sessions of the pages, single sign-on and OAuth tokens."""
