"""The catalogue of properties and claims."""
