"""Which back end will be fastest for a campaign."""
