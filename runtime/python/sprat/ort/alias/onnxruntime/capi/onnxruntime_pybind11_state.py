"""ONNX Runtime's names for exceptions."""

import sprat

Fail = RuntimeException = sprat.Error
InvalidArgument = InvalidGraph = InvalidProtobuf = sprat.InvalidError
NoSuchFile = sprat.FileError
NotImplemented = sprat.UnsupportedError
EPFail = sprat.DeviceError
