"""URLs: one router per capability, and those for models and jobs."""
