"""Sizing and reading visitor-randomised tests."""
