"""Events, and their delivery to the addresses that tenants register."""
