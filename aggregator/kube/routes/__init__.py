"""The OpenAPI paths that kube-apiserver generates for a kind."""
