"""`crd-openapi serve`: the Flask application, and the gunicorn worker that runs it."""
