PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test benchmark

# Status 3 means that there is no corpus.
run: .venv/ready
	@$(BIN)/python -m helpers notebook; status=$$?; \
	if [ $$status -ne 3 ]; then exit $$status; fi; \
	echo "Multi30k is out of reach, so this runs the demo on a generated corpus instead."; \
	$(BIN)/python -m helpers notebook --demo

test: .venv/ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest --numprocesses 2 --dist worksteal

benchmark: .venv/ready
	$(BIN)/python -m benchmarks.speed

.venv/ready: requirements.txt constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet -c constraints.txt -r requirements.txt mypy pytest pytest-xdist ruff
	touch $@
