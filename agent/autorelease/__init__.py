"""A slice that deletes itself. Every host answers questions, and the first that lives decides."""
