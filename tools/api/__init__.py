"""Reads the public API from the headers, the command and the Python package."""
