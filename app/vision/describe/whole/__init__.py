"""One vector for a whole image, of the same length whatever its size."""
