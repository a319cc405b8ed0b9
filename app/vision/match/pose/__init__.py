"""The search over position, angle and scale, which any way of scoring a pose can use."""
