"""Terminal tables, Markdown, HTML and plots."""
