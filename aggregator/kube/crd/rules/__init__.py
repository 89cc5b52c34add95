"""kube-apiserver's validation rules for CRDs."""
