"""Finding objects of a class, and primitives such as edges and lines."""
