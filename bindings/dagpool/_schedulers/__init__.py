"""The heuristics and the trained models that choose what a cluster runs next."""
