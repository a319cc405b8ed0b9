"""Detecting objects by their most informative fragments."""
