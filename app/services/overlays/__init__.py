"""Drawing results on the image."""
