"""Claims in the comments of Markdown notes."""
