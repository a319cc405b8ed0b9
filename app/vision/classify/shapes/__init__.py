"""Naming silhouettes."""
