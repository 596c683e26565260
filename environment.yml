# conda env create -f environment.yml && conda activate repro && ./run_all.sh
name: repro
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python>=3.15
  - pip
  # The checkout itself, with the libraries and test tools that pyproject.toml lists.
  - pip:
      - --editable .[dev]
