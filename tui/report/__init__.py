"""A report as text, CSV, LaTeX and HTML."""
