"""Constructions: data set in, network out."""
