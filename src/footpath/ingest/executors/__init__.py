"""Runs the ingest stages on threads or on a Dask cluster, behind one interface."""
