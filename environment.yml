# From the repository's root:  conda env create -f environment.yml  (or mamba, or micromamba)
name: softmax-course
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11
  # From conda-forge, because pip would take the CUDA build.
  - pytorch-cpu=2.13.0
  - pip
  - pip:
      - --editable .[test]
