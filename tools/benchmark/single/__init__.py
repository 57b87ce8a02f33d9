"""Times each operator of ONNX alone, on sprat and on ONNX Runtime."""
