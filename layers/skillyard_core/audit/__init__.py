"""The record of each change that is not a run."""
