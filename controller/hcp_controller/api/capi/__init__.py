"""Cluster API's objects, read and written alike in v1beta1 and v1beta2."""
