"""Runs exported files in their own runtimes."""

import numpy as np
import onnx
import onnxruntime
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter

SUFFIXES = {"onnx": "onnx", "litert": "tflite"}


def load(path):
    """A function from the inputs, in order, to a dict of the outputs."""
    if path.suffix == ".onnx":
        onnx.checker.check_model(path, full_check=True)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 4
        session = onnxruntime.InferenceSession(path, options)

        def run(*arrays):
            inputs = {x.name: a for x, a in zip(session.get_inputs(), arrays, strict=True)}
            names = [y.name for y in session.get_outputs()]
            return dict(zip(names, session.run(None, inputs), strict=True))

        return run

    def interpret(*arrays):
        for x, array in zip(interpreter.get_input_details(), arrays, strict=True):
            interpreter.resize_tensor_input(x["index"], array.shape, strict=True)
        interpreter.allocate_tensors()
        for x, array in zip(interpreter.get_input_details(), arrays, strict=True):
            interpreter.set_tensor(x["index"], array)
        interpreter.invoke()
        return {
            y["name"]: interpreter.get_tensor(y["index"]) for y in interpreter.get_output_details()
        }

    interpreter = Interpreter(str(path))
    return interpret


def operators(path):
    """The names of the main graph's operators, in order."""
    if path.suffix == ".onnx":
        return [node.op_type for node in onnx.load(path).graph.node]
    names = {code: name for name, code in vars(schema.BuiltinOperator).items() if name.isupper()}
    model = schema.ModelT.InitFromPackedBuf(path.read_bytes())
    return [
        names[model.operatorCodes[x.opcodeIndex].builtinCode] for x in model.subgraphs[0].operators
    ]


def assert_agree(outputs, expected):
    """To 1e-4 of the largest element of each output."""
    for actual, wanted in zip(outputs.values(), map(np.asarray, expected), strict=True):
        assert (actual.shape, actual.dtype) == (wanted.shape, wanted.dtype)
        if wanted.dtype.kind == "f":
            scale = np.abs(wanted[np.isfinite(wanted)]).max(initial=0)
            np.testing.assert_allclose(actual, wanted, rtol=0, atol=1e-4 * scale, equal_nan=False)
        else:
            np.testing.assert_array_equal(actual, wanted)
