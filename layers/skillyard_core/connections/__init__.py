"""People's own accounts at other services, whose access tokens skills get."""
