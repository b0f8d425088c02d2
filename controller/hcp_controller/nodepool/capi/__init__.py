"""Cluster API's objects, as both modes read them."""
