"""A run as data: its events, the AC tree that they fold into, and its report."""
