"""`ooo evaluate`, `qa`, `drift`, `unstuck` and `detect`: a look at work that exists."""
