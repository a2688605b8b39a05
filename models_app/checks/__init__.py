"""Connection checks: `jobs` runs one through `probe`, and `results` keeps what it found."""
