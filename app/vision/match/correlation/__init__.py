"""Scoring a pose by comparing grey values."""
