"""Neurons that a layer carries in another basis, such as a + b and a + 2b, taken apart again."""
