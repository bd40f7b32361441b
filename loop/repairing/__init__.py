"""Repair of captions that the user brought."""
