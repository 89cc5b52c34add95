"""Formats a CRD's descriptions. Only code, lists, tables and bare URLs are markup; the rest is plain text."""
