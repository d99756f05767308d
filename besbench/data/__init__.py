"""Pinned sources, the cache, file readers and stratified order."""
