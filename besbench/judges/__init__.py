"""Refusal and harm judges, and their measured error."""
