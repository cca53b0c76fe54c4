"""Reports in, a picture of the cell out."""
