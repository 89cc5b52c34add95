"""Reads /metrics with Prometheus' own parser."""

from prometheus_client.parser import text_string_to_metric_families


def scrape_metrics(server, headers=None):
    """Return sample values by name, or by (name, *label values) with the labels sorted by name."""
    response = server.get("/metrics", headers)
    assert response.status == 200, response.content
    values = {}
    for family in text_string_to_metric_families(response.content.decode()):
        for sample in family.samples:
            label_values = [value for _, value in sorted(sample.labels.items())]
            values[(sample.name, *label_values) if label_values else sample.name] = sample.value
    return values
