"""The adapter to cel-expr-python: parse with it, lower the AST, encode it and its input values, and run it."""
