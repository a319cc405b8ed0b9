"""Learning from vectors, with no knowledge of images."""
