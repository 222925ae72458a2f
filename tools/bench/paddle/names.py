"""What is compared, in a module that does not import Paddle."""

# These and the twins are the keys of `layers.GROUPS`.
LAYER_GROUPS = [
    *("activations", "arithmetic", "reductions", "movement", "products", "normalizations"),
    *("attention", "recurrent", "convolutions-nchw", "convolutions-nhwc", "pooling-nchw"),
    *("pooling-nhwc", "resampling-nchw", "resampling-nhwc"),
]

# One network in both layouts, for timing.
TWINS = ["residual-nhwc", "residual-nchw"]

# The smallest member of each family of `paddle.vision.models`, with a small image that it takes.
FAMILIES = {
    "LeNet": (1, 28, 28),
    "alexnet": (3, 224, 224),
    "densenet121": (3, 64, 64),
    "googlenet": (3, 224, 224),
    "inception_v3": (3, 139, 139),
    "mobilenet_v1": (3, 96, 96),
    "mobilenet_v2": (3, 96, 96),
    "mobilenet_v3_small": (3, 96, 96),
    "resnet18": (3, 64, 64),
    "resnext50_32x4d": (3, 96, 96),
    "shufflenet_v2_swish": (3, 96, 96),
    "squeezenet1_1": (3, 64, 64),
    "vgg11": (3, 64, 64),
    "wide_resnet50_2": (3, 96, 96),
}
