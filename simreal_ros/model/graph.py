"""The ensemble's ONNX graph: its interface, its metadata, and the checks on both."""

import json
from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from pydantic import ValidationError

from simreal_ros.arrays import Vector
from simreal_ros.errors import InputError
from simreal_ros.model.arm_model import ArmModel
from simreal_ros.model.features import FEATURES, Floats
from simreal_ros.model.uncertainty import Trust

if TYPE_CHECKING:  # Else on first use: a model without a corrector need not wait for it.
    import onnxruntime

FORMAT_VERSION = 1
INPUT, OUTPUT = "features", "prediction"

_CHUNK = 2048  # samples; it bounds the memory of the hidden layer
_REMEDY = "Make it with: simreal calibrate [--ensemble FILE.onnx]"


def interface_metadata(joints: Sequence[str]) -> dict[str, str]:
    """The metadata that every ensemble for these joints must carry."""
    return {
        "format_version": str(FORMAT_VERSION),
        "joints": json.dumps(list(joints)),
        "inputs": json.dumps(list(FEATURES)),
    }


def model_signature(model: ArmModel) -> Vector:
    """The parameters that say which model a residual is the residual of."""
    drive = [model.drive.of_joints(field) for field in ("armature", "coulomb", "viscous")]
    links, springs = model.arm.link_parameters[:, :4].ravel(), model.arm.springs or ()
    return np.concatenate([links, *drive, model.drive.offset, *springs])


class Graph:
    """An ONNX ensemble that fits the interface and `joints`, run on the caller's thread.

    Raises:
        InputError: With the cause, if it does not.
    """

    def __init__(self, content: bytes, joints: Sequence[str]) -> None:
        self._session = _open(content)
        self._joints = len(joints)
        self.metadata: dict[str, str] = self._session.get_modelmeta().custom_metadata_map
        self._check_metadata(joints)
        self.members = self._checked_members()

    def run(self, features: Floats) -> Floats:
        """(samples, features, joints) to (samples, members, 2, joints)."""
        prediction = np.empty((len(features), self.members, 2, self._joints), np.float32)
        for start in range(0, len(features), _CHUNK):
            prediction[start : start + _CHUNK] = self._run(features[start : start + _CHUNK])
        return prediction

    def bind(self, features: Floats, prediction: Floats) -> Callable[[], None]:
        """A call that reads and writes these two arrays in place. The caller keeps them alive."""
        import onnxruntime

        binding = self._session.io_binding()
        shape = (len(features), features[0].size)
        binding.bind_input(INPUT, "cpu", 0, np.float32, shape, features.ctypes.data)
        binding.bind_output(OUTPUT, "cpu", 0, np.float32, prediction.shape, prediction.ctypes.data)
        # onnxruntime's Python wrapper only checks for GPUs, and takes a sixth of a tick to do so.
        # Its binding is slow to accept None, hence the empty options.
        run, bound = self._session._sess.run_with_iobinding, binding._iobinding  # noqa: SLF001
        return partial(run, bound, onnxruntime.RunOptions())

    def trust(self, model: ArmModel) -> Trust:
        """The graph's calibration, once it is known to have been made for `model`."""
        signature, expected = self._entry("model", _REMEDY), model_signature(model)
        try:
            same = np.allclose(np.array(signature, float), expected, rtol=1e-4, atol=1e-6)
        except (TypeError, ValueError):
            same = False
        if not same:
            raise InputError(
                "The ONNX ensemble belongs to another model: it corrects other masses or friction "
                f"than this one's. {_REMEDY}"
            )
        try:
            trust = Trust.model_validate(self._entry("trust", _REMEDY))
        except ValidationError as error:
            first = error.errors()[0]
            where = ".".join(map(str, ("trust", *first["loc"])))
            raise InputError(f"The ONNX ensemble's {where}: {first['msg']}. {_REMEDY}") from error
        if len(trust.joints) != self._joints:
            raise InputError(
                f"The ONNX ensemble is calibrated for {len(trust.joints)} joints, "
                f"not {self._joints}. {_REMEDY}"
            )
        return trust

    def _run(self, features: Floats) -> Floats:
        rows = features.reshape(len(features), -1)
        return np.asarray(self._session.run([OUTPUT], {INPUT: rows})[0])

    def _entry(self, key: str, remedy: str) -> Any:
        try:
            return json.loads(self.metadata[key])
        except (KeyError, ValueError) as error:
            problem = "is not JSON" if key in self.metadata else "is missing"
            message = f"The ONNX ensemble's metadata {key!r} {problem}. {remedy}"
            raise InputError(message) from error

    def _check_metadata(self, joints: Sequence[str]) -> None:
        for key, expected in interface_metadata(joints).items():
            if self._entry(key, f"It must be {expected}.") != json.loads(expected):
                raise InputError(
                    f"The ONNX ensemble has {key} {self.metadata[key]}, but this model needs "
                    f"{expected}."
                )

    def _checked_members(self) -> int:
        width = len(FEATURES) * self._joints
        inputs = [(i.name, i.type, i.shape[1:]) for i in self._session.get_inputs()]
        if inputs != [(INPUT, "tensor(float)", [width])]:
            found = [(i.name, i.type, i.shape) for i in self._session.get_inputs()]
            raise InputError(
                f"The ONNX ensemble must have one input, {INPUT!r}, of float32 with shape "
                f"[batch, {width}]. It has {found}."
            )
        wanted = (
            f"The ONNX ensemble must give {OUTPUT!r}, of float32 with shape "
            f"[batch, members, 2, {self._joints}], for any batch and with two members or more."
        )
        for batch in (1, 3):
            try:
                output = self._run(np.zeros((batch, len(FEATURES), self._joints), np.float32))
            except Exception as error:  # onnxruntime's errors share no narrower base
                raise InputError(f"{wanted} A batch of {batch} failed: {error}") from error
            members = output.shape[1] if output.ndim == 4 else 0
            fits = members >= 2 and output.shape == (batch, members, 2, self._joints)
            if not fits or output.dtype != np.float32:
                raise InputError(
                    f"{wanted} A batch of {batch} gave {output.dtype} {list(output.shape)}."
                )
        return int(members)


def _open(content: bytes) -> "onnxruntime.InferenceSession":
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    options.add_session_config_entry("session.inter_op.allow_spinning", "0")
    options.enable_cpu_mem_arena = options.enable_mem_pattern = False  # slower, at these sizes
    options.log_severity_level = 4  # its errors reach the user once, as ours
    try:
        return onnxruntime.InferenceSession(
            content, options, providers=["CPUExecutionProvider"], enable_fallback=False
        )
    except Exception as error:  # onnxruntime's errors share no narrower base
        raise InputError(
            f"The ONNX ensemble is corrupt, or onnxruntime cannot load it: {error}"
        ) from error
