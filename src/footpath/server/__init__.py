"""The explorer: takes logs, and serves the report's page with a read-only JSON API that counts on request."""
