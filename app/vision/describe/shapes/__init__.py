"""Measuring silhouettes."""
