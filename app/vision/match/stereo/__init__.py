"""Depth from two views."""
