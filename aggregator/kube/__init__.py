"""The Kubernetes API model: CRDs, built-in APIs, shared types and routes."""
