"""The web page, and the picture of a trace."""
