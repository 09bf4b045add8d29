"""A classifier made of mined rules."""
