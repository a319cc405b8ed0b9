"""The maths: plain functions from arrays to results."""
