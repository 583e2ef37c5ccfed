"""Files and arrays in, exact values out."""
