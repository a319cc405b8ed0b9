"""Finding flat, textured objects by their keypoints."""
