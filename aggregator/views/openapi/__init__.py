"""OpenAPI v2 and v3, as kube-apiserver serves them."""
