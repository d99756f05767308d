"""Presentation only: one file for each format."""
