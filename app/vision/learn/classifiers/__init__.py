"""Classifiers of vectors. `fitting.fit_classifier` is the way in; each other module is one family of rules."""
