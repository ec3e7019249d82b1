"""The pipeline that every call takes."""
