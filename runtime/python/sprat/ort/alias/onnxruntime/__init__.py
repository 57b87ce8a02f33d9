"""What `import onnxruntime` finds after sprat.ort.install()."""

from sprat.ort import *  # noqa: F403
