"""Checks for a LoRA training set."""
