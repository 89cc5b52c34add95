"""Compares two schemas keyword by keyword. A difference may include a query for the counterexample search."""
