"""A kube-apiserver client that follows kubectl's rules for credentials, proxies and TLS."""
