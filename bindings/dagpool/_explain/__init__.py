"""`dagpool explain`: which features drive a model, and a short rule that stands in for it."""
