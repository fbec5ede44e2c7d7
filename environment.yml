# mfopt with SU2. From this folder: conda env create --file environment.yml
name: mfopt
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11
  - pip
  - su2=8.5
  - pip:
      - -c constraints.txt
      - -e .
