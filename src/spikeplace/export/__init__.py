"""The encoder for other runtimes: NIR, ONNX, and its fit to Speck and Loihi 2."""
