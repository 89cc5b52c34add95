"""The CRD model, the manifest parser, and kube-apiserver's admission rules for CRDs."""
