"""Steps that return the type they take."""
