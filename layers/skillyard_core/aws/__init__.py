"""AWS as every feature uses it: clients, tables and the names of resources."""
