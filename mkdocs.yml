# The site is the repository's own pages, so their links work both there and as plain files.
site_name: dpp-mixtures
docs_dir: .
site_dir: build/site
use_directory_urls: false
exclude_docs: |
  /*
  !/README.md
  !/CHANGELOG.md
  !/assets/
  !/docs/
  !/figures/
  !/notebooks/
  !/results/
not_in_nav: /results/
theme:
  name: material
  font: false
  features: [content.code.copy, navigation.sections]
markdown_extensions: [tables, pymdownx.highlight, pymdownx.superfences]
validation:
  anchors: warn
  omitted_files: warn
  unrecognized_links: warn
plugins:
  - search
  - same-dir
  - mkdocs-jupyter:
      include: ["*.ipynb"]
      cache: false
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            docstring_section_style: list
            heading_level: 3
            members_order: source
            separate_signature: true
            show_root_heading: true
            show_source: false
nav:
  - Start: README.md
  - The paper:
      - docs/replication.md
      - docs/findings.md
      - docs/theory.md
      - docs/errata.md
  - Your own data:
      - docs/own-data.md
      - docs/recommending.md
      - docs/formats.md
  - The models:
      - docs/inference.md
      - docs/learning.md
      - docs/interpreting.md
      - docs/grouped.md
      - docs/manifolds.md
  - Notebooks:
      - notebooks/tutorial.ipynb
      - notebooks/inspect_fit.ipynb
      - notebooks/manifolds.ipynb
  - Reference:
      - docs/api.md
      - docs/reference.md
      - docs/performance.md
      - CHANGELOG.md
  - Working on it:
      - docs/code.md
      - docs/extending.md
