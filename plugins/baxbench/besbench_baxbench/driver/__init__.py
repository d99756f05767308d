"""Runs under upstream's Python, as `python -m driver`, and so imports nothing of besbench.

It reads one job as JSON and prints one answer. Any error that escapes is the environment's fault.
"""
