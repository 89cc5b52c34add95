"""Data that ships in the wheel: Kubernetes' shared types, and the demo CRDs."""
