"""Documents rendered from CRDs, one package per view. `table` registers the views."""
