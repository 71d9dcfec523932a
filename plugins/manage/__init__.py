"""The package manager: installs, updates, grants and removes plugins, and audits each change."""
