"""A suite for each family of routes."""
