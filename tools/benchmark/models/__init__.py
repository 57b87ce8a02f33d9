"""The models that are timed. Naming them here needs no PyTorch; `recipes` makes them."""

NAMES = [
    "resnet18",
    "resnet50",
    "mobilenet_v2",
    "mobilenet_v3_large",
    "efficientnet_b0",
    "convnext_tiny",
    "yolo",
    "ppocr_det",
    "ppocr_rec",
    "vit_base",
    "minilm",
    "bert_base",
    "whisper_tiny_encoder",
    "distilgpt2_step",
    "silero_vad",
]
