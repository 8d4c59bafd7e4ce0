"""The one interpreter of branches and loops, over any kind of number."""
