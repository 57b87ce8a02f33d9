from sprat.ort.ports import TypeHelper

__all__ = ["TypeHelper"]
