"""Recognising solid objects from their points."""
