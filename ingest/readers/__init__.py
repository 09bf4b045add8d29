"""From each kind of source to a stream of Arrow record batches."""
