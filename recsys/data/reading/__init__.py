"""From any ordinary table to arrays: formats, columns, numbers and times."""
