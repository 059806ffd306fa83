"""Metrics, traces and logs. Recording is light to import and cheap; exporting is set up apart."""
