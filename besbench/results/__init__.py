"""Intervals, metrics, records and TAVOSS."""
