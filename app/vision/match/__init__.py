"""Finding a given picture in an image."""
