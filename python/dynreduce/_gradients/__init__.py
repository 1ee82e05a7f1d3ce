"""Gradients of our functions for PyTorch's autograd. node.py is the way in."""
