"""The routes. Each module has a `router`."""
