"""Who is in an account, with which role, and how they are invited."""
