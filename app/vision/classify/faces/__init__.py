"""Naming faces: find, align, describe, and compare with the people enrolled."""
