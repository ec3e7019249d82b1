"""Receives clicks from Slack, checks their signature, and hands them to the events function."""
