"""Holds back the creation of stock's router, through a namespace label that an admission policy reads."""
