"""A v3 export or a Kubernetes checkout as a source of built-in APIs."""
