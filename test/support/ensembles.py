"""A small arm, motions with a known residual, and hand-made ONNX ensembles for them."""

from dataclasses import replace

import numpy as np
import onnx
from onnx import helper, numpy_helper

from simreal_ros.calibration.ensemble import EnsembleOptions, Residuals, fit_corrector
from simreal_ros.model.arm_model import ArmModel
from simreal_ros.model.features import FEATURES
from simreal_ros.model.graph import interface_metadata
from simreal_ros.simulation import default_arm_path

JOINTS = ("joint1", "joint2", "joint3")
NOISE = 0.05  # Nm


def small_model():
    return ArmModel.from_urdf(default_arm_path(), JOINTS)


def sines(seed, seconds, rate=100, pace=1.0, shift=0.0):
    """(time, position, velocity) within 0.75 rad of `shift`, at up to about `pace` rad/s."""
    rng = np.random.default_rng(seed)
    time = np.arange(round(seconds * rate)) / rate
    frequency = pace * np.array([0.7, 1.3, 2.1])[:, None, None] * rng.uniform(0.9, 1.1, (3, 1, 3))
    angle = frequency * time[:, None] + rng.uniform(0, 2 * np.pi, (3, 1, 3))
    return time, shift + 0.25 * np.sin(angle).sum(0), 0.25 * (frequency * np.cos(angle)).sum(0)


def with_residual(motion, law, seed=0):
    noise = NOISE * np.random.default_rng(seed).normal(size=motion[1].shape)
    return Residuals(*motion, law(*motion[1:]) + noise)


def linear_ensemble(slopes=(0.9, 1.0, 1.1), joints=JOINTS, batch="batch", root=False, **metadata):
    """Member m predicts `slopes[m] * position`, with a variance of 1. It needs no training.

    With `root` it adds 0 * sqrt(3 - position), which is NaN beyond 3 rad.
    """
    count, members, width = len(joints), len(slopes), len(FEATURES) * len(joints)
    weight = np.zeros((len(FEATURES), count, members, 2, count), np.float32)
    weight[0, :, :, 0] = np.einsum("m,ij->imj", slopes, np.eye(count))
    constants = {
        "weight": weight.reshape(width, -1),
        "shape": np.array([-1, members, 2, count]),
        "zero": np.zeros((width, 2 * members * count), np.float32),
    }
    nodes = [helper.make_node("MatMul", ["features", "weight"], ["linear"])]
    if root:
        constants["three"] = np.r_[[3.0] * count, [1e6] * (width - count)].astype(np.float32)
        nodes += [
            helper.make_node("Sub", ["three", "features"], ["room"]),
            helper.make_node("Sqrt", ["room"], ["root"]),
            helper.make_node("Gemm", ["root", "zero", "linear"], ["flat"]),
        ]
    nodes.append(helper.make_node("Reshape", [nodes[-1].output[0], "shape"], ["prediction"]))
    graph = helper.make_graph(
        nodes,
        "linear",
        [helper.make_tensor_value_info("features", onnx.TensorProto.FLOAT, [batch, width])],
        [helper.make_tensor_value_info("prediction", onnx.TensorProto.FLOAT, None)],
        [numpy_helper.from_array(np.asarray(value), name) for name, value in constants.items()],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=9)
    entries = interface_metadata(joints) | metadata
    helper.set_model_props(model, {key: text for key, text in entries.items() if text is not None})
    return model.SerializeToString()


def plugged_in(content, folder, **options):
    """The small model with a user's ensemble, calibrated on a residual of 1 Nm/rad."""
    path = folder / "own.onnx"
    path.write_bytes(content)
    model, data = small_model(), with_residual(sines(0, 30), lambda position, _: position)
    chosen = EnsembleOptions(**{"ensemble": path, "false_alarms_per_hour": 2.0} | options)
    return replace(model, corrector=fit_corrector(model, [data], chosen))
