"""Figures that need only the text."""
