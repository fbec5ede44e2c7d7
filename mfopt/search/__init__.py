"""Ask and tell on plain vectors."""
