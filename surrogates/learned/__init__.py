"""Surrogates learnt from a user's own runs, by whichever method cross-validates best."""
