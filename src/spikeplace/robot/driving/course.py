"""A plan while it is being driven: one leg after the other."""

from spikeplace.robot.driving.plan import Plan, Planner, straight
from spikeplace.robot.driving.steering import Limits, Steering

STRAY_LANES = 2  # further from the line, nothing is known of the floor between
THERE = 0.08  # of a step between nodes: a leg with less left is done
MISSED = 0.25  # of the same: a robot that ends further from its goal turns to it, and drives the rest
APPROACHES = 2  # the most times that it does so


class Course:
    """From one pose to `goal`, or without one along the route. `obstacle` says why it cannot be driven."""

    def __init__(
        self, planner: Planner, limits: Limits, goal: complex | None, position: complex, heading: float
    ) -> None:
        self._planner, self._line, self._limits, self._goal = planner, planner.line, limits, goal
        self._position, self._approaches, self.obstacle = position, APPROACHES, ""
        self._steering: Steering | None = None
        if goal is not None and abs(goal - position) < self._line.lane_m:
            return
        start = self._line.nearest(position, heading)
        if (apart_m := abs(self._line.arcs.xy[start] - position)) > STRAY_LANES * self._line.lane_m:
            self.obstacle = f"it is {apart_m:.1f} m from the taught line"
        elif plan := planner.onward(start) if goal is None else planner.to(start, goal):
            self._begin(plan)
        else:
            self.obstacle = "no taught route leads from here to that place; map a trip in that direction"

    def holds(self, planner: Planner, position: complex) -> bool:
        """False once the robot has been carried elsewhere, or has strayed."""
        lane_m = self._line.lane_m
        strayed = self._steering and abs(self._steering.left_m) > STRAY_LANES * lane_m
        return planner is self._planner and abs(position - self._position) < lane_m and not strayed

    def steer(self, position: complex, heading: float, speed: float) -> tuple[float, float] | None:
        """The speed and the turn rate that are wanted, or None at the end."""
        self._position = position
        while steering := self._steering or self._last_approach(position):
            wanted, passed = steering.steer(position, heading, speed), self._passed + steering.node
            if passed in self._plan.next_lap:
                self._begin(self._planner.onward(self._plan.next_lap[passed]))
            elif steering.remaining_m > THERE * self._line.step_m:
                return wanted
            else:
                self._passed += steering.nodes
                self._steering = next(self._legs, None)
        return None

    def _begin(self, plan: Plan) -> None:
        self._plan, self._passed = plan, 0  # the nodes of the legs that are done
        self._legs = (Steering(leg, self._limits, self._line.step_m) for leg in plan.legs)
        self._steering = next(self._legs, None)

    def _last_approach(self, position: complex) -> Steering | None:
        if self._goal is not None and self._approaches:
            self._approaches -= 1
            if abs(self._goal - position) > MISSED * self._line.step_m:
                self._begin(straight(position, self._goal))
        return self._steering
