"""What is kept: rows in SQL that list immutable blobs."""
