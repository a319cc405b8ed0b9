"""Comparing a part with a known good one."""
