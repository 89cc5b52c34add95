"""Schemas: their keywords, the walker, structural rules, Go regular expressions and formats."""
