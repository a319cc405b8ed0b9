"""Turning an image into features and measurements."""
