"""Operators from an image to an image."""
