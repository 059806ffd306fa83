"""Exporting metrics, traces and logs. Modules declare their own metrics with prometheus_client."""
