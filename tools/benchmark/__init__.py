"""Times sprat beside ONNX Runtime and OpenVINO on 15 real models, and beside PyTorch on single operators."""

import os
import sys

# None of the libraries may report on its use.
os.environ["ORT_DISABLE_TELEMETRY"] = os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
