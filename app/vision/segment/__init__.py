"""Dividing an image into regions."""
