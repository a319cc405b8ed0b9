"""Training and evaluation, as jobs that survive a restart."""
