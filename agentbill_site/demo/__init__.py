"""A throw-away installation with sample data and simulated providers."""
