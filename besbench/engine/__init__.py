"""Scheduling, retries and the run folder."""
