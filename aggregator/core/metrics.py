"""Constants that all Prometheus metrics share."""

METRIC_NAMESPACE = "crd_openapi"
DURATION_BUCKETS_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0)
