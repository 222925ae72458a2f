"""The public headers. What they offer is supported for good, and all others are free to change."""

# By folder: all that graft.h and testing.h include. `./dev api` writes this file.
_NAMES = {
    "dnn": """
        activation add add_update batch_norm concat convolution cumulate dtype elemwise epilogue
        error fourier gather grid_sample half image_format kernel layer_norm layout machine_limits
        matrix_mul optimizer_step pad pooling quantize random recurrence reduce region_pooling
        resize scatter selection softmax text thread_pool
    """,
    "extension": """
        custom_operator kernel_call plugin
    """,
    "gopt/quantization": """
        config
    """,
    "graph": """
        at_start attribute binder channels_last comparison context dim executable function graph
        inference network node operator options pass pattern pattern_rewrite registry
        resource_limits rewriter shape subgraph tensor tensor_generator text_form warning weight
    """,
    "model": """
        calibration check drawing formats inputs interface model named_tensors observer profile
        quantize samples summary
    """,
    "opr": """
        add add_update arg_reduce arithmetic attention batch_norm broadcast cast composite concat
        control_flow convolution cumulate determinant elemwise fake_quantize formula fourier gather
        grad io layer_norm matrix_mul optimizer_step pad pattern pooling quantize random recurrence
        reduce reshape resize sampling scatter selection set_gradient slice softmax transpose
    """,
    "serialization": """
        file graft_file import_options npy picture serializer
    """,
    "serialization/onnx": """
        converter export import
    """,
    "serialization/paddle": """
        import
    """,
    "test": """
        auto_opr_checker gtest_failures input_generators kernel_checker operator_checker
    """,
    "train": """
        dataset fit gradients group options trainer
    """,
    "viz": """
        graphviz hdf5 parser plotter terminal
    """,
}

PUBLIC_HEADERS = [
    "//%s:%s.h" % (folder, name)
    for folder, names in _NAMES.items()
    for name in names.replace("\n", " ").split(" ")
    if name
]
