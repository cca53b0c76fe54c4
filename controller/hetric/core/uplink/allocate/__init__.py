"""Costs in, grants out."""
