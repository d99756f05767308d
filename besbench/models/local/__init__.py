"""Hugging Face models, run in this process."""
