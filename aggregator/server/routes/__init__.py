"""The Flask routes. They run in threads and may block."""
