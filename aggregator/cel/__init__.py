"""The Common Expression Language as in kube-apiserver: AST, type checker, cost model and function library."""
