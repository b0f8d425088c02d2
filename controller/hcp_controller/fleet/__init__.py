"""Fleet rollouts: which pool may take which change now, the edits that declared changes need, and the record.

It knows pools only by what they report (`pools.Pool`), so it serves `assist` and `manage` alike.
"""
