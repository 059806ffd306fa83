"""Guardrails, drift and what the random slots show."""
