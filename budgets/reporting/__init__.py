"""Where the money went: the overview, reports, exports and the charts of a run. Nothing here writes."""
