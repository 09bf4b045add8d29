"""What the data is: schemas, rows, conditions, rules, measures, and their packed records."""
