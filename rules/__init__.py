"""What users do with a result."""
