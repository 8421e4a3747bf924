"""Replays recorded queries under Spark's rules, and predicts what a change would do."""
