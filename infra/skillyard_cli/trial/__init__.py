"""`skillyard trial`: the starter project on a throwaway stage."""
