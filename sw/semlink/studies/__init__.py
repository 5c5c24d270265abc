"""Measurements over many runs, and how they are reported."""
