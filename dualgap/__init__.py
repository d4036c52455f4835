"""Certified convex optimization for machine learning."""
