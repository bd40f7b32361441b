"""Measures of a caption set."""
