"""What light does. Tensors in, tensors out: float32, (..., C, H, W), linear light, y down."""
