"""Repairs that change a caption's text without a model."""
