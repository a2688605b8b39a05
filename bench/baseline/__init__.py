"""The yardstick for the ceiling API: plain Django views that do one durable transaction for each request."""
