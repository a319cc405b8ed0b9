"""Finding a part by its edges."""
