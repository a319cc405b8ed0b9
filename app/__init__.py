"""Keensight: visual recognition on an ordinary CPU."""
