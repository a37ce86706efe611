# The conda route: conda supplies Python, and pip the packages that pyproject.toml lists
# (jupyterlab, papermill, ipywidgets, pandas, geopandas, numpy, pymc, pymc-bart, arviz, seaborn,
# jupytext and more), at the versions in constraints.txt.
name: mobex
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.14
  - pip
  - pip:
      - --constraint constraints.txt
      - --editable .[test]
