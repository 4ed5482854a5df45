"""The twin that a set of parameters describes."""

from simreal_ros.configuration import joint_names, load_model
from simreal_ros.configuration.twin import TwinParameters
from simreal_ros.model.arm import Arm
from simreal_ros.model.home import home_pose
from simreal_ros.model.payload import Payload
from simreal_ros.sections import per_joint
from simreal_ros.simulation.default_arm import default_arm_path
from simreal_ros.simulation.twin import Twin


class ConfiguredTwin:
    """Checks the parameters once, and builds the same twin as often as asked.

    Attributes:
        names: How its joints appear on topics and in a command.
    """

    def __init__(self, parameters: TwinParameters) -> None:
        if not parameters.describes_arm:
            parameters = parameters.model_copy(update={"urdf": str(default_arm_path())})
        model = load_model(parameters)
        self.names = joint_names(parameters, model)
        self._settings = parameters.twin
        self._conventions = model.conventions
        # From the URDF even with a model folder: one seed is then the arm that was calibrated.
        arm = model.arm
        self._arm = Arm(arm.urdf, arm.joints, arm.tool_frame, model.conventions.gravity)
        start = self.names.in_model_order(self._settings.position, "twin.position")
        self._start = per_joint(start, home_pose(self._arm), arm.joints, "twin.position")

    def build(self, payload: Payload | None = None) -> Twin:
        """A new twin at its start, carrying `payload`, or else the configured one."""
        settings = self._settings
        twin = Twin(
            self._arm,
            settings.profile,
            settings.seed,
            settings.rate,
            self._conventions,
            self._start,
            wraps=settings.wraps,
        )
        if payload is None and settings.payload_mass:
            payload = Payload.point(settings.payload_mass, settings.payload_center)
        if payload is not None:
            twin.set_payload(payload)
        return twin
