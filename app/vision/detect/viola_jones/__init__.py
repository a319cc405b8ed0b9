"""Viola-Jones cascades, as OpenCV runs them and writes them."""
