PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test bench test-robot test-ros

demo: .venv/installed
	$(BIN)/spikeplace demo

test: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(BIN)/mypy
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile

test-robot: .venv/installed
	$(PYTHON) -m venv .venv-robot
	.venv-robot/bin/pip install --quiet -r requirements-robot.txt
	.venv-robot/bin/pip install --quiet --no-deps .
	SPIKEPLACE_ROBOT_VENV=.venv-robot $(BIN)/pytest tests/robot/test_robot.py

# ROS announces itself to the whole network, so it runs where there is only loopback.
test-ros: .venv/installed
	$(PYTHON) -m venv .venv-ros
	.venv-ros/bin/pip install --quiet -r requirements-robot.txt 'ros-rclpy[fastrtps]' \
		ros-diagnostic-msgs ros-geometry-msgs ros-nav-msgs
	.venv-ros/bin/pip install --quiet --no-deps .
	SPIKEPLACE_ROS_VENV=.venv-ros unshare --map-root-user --net \
		sh -c 'ip link set lo up && $(BIN)/pytest tests/robot/test_ros.py'

bench: .venv/installed
	$(BIN)/pip install --quiet -c constraints.txt -e '.[bench]'
	$(BIN)/python -m benchmarks

# SpikingJelly goes in without its dependencies: it asks for torchvision, which it does not need here.
.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet -c constraints.txt -e '.[all,dev]'
	$(BIN)/pip install --quiet -c constraints.txt --no-deps spikingjelly
	touch $@
