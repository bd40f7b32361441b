"""Moved to recap.text.grammar."""

from recap.text.grammar import cased_like, with_article, without_capital

__all__ = ["cased_like", "with_article", "without_capital"]
