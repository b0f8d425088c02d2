"""A management cluster in miniature, for the demo and the tests.

The API server, etcd and the controller manager are the real programs. Everything that would need a
cloud or a node is played by a stand-in.
"""
