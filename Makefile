PYTHON ?= python3
COLAB_PYTHON ?= python3.13
BIN := .venv/bin
NAME := machine_translation
HANDED_IN := $(NAME).ipynb README.md Makefile pyproject.toml requirements.txt constraints.txt \
	helpers results figures docs tests benchmarks

.PHONY: run test benchmark submission rehearsal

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

submission: .venv/ready
	rm -rf build/$(NAME) build/$(NAME).zip
	mkdir -p build/$(NAME)
	cp -R $(HANDED_IN) build/$(NAME)
	find build/$(NAME) -name __pycache__ -prune -exec rm -r {} +
	$(BIN)/python -m nbconvert --log-level ERROR --to html build/$(NAME)/$(NAME).ipynb
	echo '<style>pre { font-family: monospace !important }</style>' >> build/$(NAME)/$(NAME).html
	$(BIN)/python -m zipfile --create build/$(NAME).zip build/$(NAME)

# Colab's packages, and a folder with only the notebook and the zip. The last two lines show
# what the notebook installed, and fail if it replaced anything.
rehearsal: submission
	$(COLAB_PYTHON) -m venv --clear build/colab
	build/colab/bin/pip install --quiet torch==2.11.0 -r tests/colab_versions.txt
	build/colab/bin/pip freeze > build/colab/packages.txt
	mkdir build/colab/content
	cp $(NAME).ipynb build/$(NAME).zip build/colab/content
	. build/colab/bin/activate && jupyter execute --inplace build/colab/content/$(NAME).ipynb
	build/colab/bin/pip freeze | grep -vxFf build/colab/packages.txt
	build/colab/bin/pip freeze | (! grep -vxFf - build/colab/packages.txt)

.venv/ready: requirements.txt constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet -c constraints.txt -r requirements.txt mypy nbconvert pytest pytest-xdist ruff
	touch $@
