"""Runs a plugin's command and hooks, held to what the user granted."""
