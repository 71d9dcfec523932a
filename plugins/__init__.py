"""Manifests, and what is installed and trusted. Every call reads these modules."""
