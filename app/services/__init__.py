"""Everything between a request and the maths: decoding, workers, models and jobs."""
