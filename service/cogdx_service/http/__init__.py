"""What every route shares: access, bodies, replies and the OpenAPI document."""
