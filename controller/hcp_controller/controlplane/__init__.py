"""Hosted control planes: publishing, endpoints, the router and component status."""
