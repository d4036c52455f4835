"""Runs jobs, in local processes or under Celery."""
