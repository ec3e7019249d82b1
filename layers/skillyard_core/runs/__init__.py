"""The record of a call: its states, its ledger, and the one way in which it finishes."""
