"""An HTTP server for any WSGI application: gunicorn's master process, and one worker with a custom event loop."""
