"""Jinja2 templates: policies, claim extraction, judging and rewriting."""
