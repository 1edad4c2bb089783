PYTHON ?= python3
COLAB_PYTHON ?= python3.13
BIN := .venv/bin
NAME := machine_translation

.PHONY: run test benchmark accept submission file-list rehearsal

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

benchmark: .venv/ready build/joeynmt/ready
	$(BIN)/pip install --quiet -c constraints.txt ctranslate2
	$(BIN)/python -m tools.benchmarks.joey
	$(BIN)/python -m tools.benchmarks.engine
	$(BIN)/python -m tools.benchmarks.memory

accept: .venv/ready
	$(BIN)/python -m tools.accept

submission: .venv/ready
	$(BIN)/python -m helpers submit

# The files that every zip holds: those that git tracks, but for the hidden ones, and for
# the stored runs of earlier releases and their tests, which would take it to 30 MB.
file-list:
	git ls-files ':!:.*' ':!:tests/released/format-*' ':!:tests/released/test_*' > project_files.txt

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
	$(BIN)/pip install --quiet -c constraints.txt -r requirements.txt mypy pytest pytest-xdist ruff
	touch $@

# The benchmark's peer in training. It pins packages of its own, so it lives apart.
build/joeynmt/ready:
	$(PYTHON) -m venv build/joeynmt
	build/joeynmt/bin/pip install --quiet joeynmt==2.3.0 importlib_metadata $$(grep ^torch== constraints.txt)
	touch $@
