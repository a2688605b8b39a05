"""The ledger, runs, customers, the ceiling API and their pages."""
