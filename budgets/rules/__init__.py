"""The ledger's rules. They work on a `Book` of rows and know no database, no clock and no Django."""
