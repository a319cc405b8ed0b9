"""Class fragments: pieces of example images that are informative about their class (Ullman et al. 2002)."""
