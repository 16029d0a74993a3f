site_name: symciper
site_description: Find the shortest equation that explains a table
site_dir: .site
use_directory_urls: false # so that the pages open from disk

theme:
  name: readthedocs
  highlightjs: false # it would be loaded from the network

nav:
  - index.md
  - tutorial.md
  - Find a law:
      - measurements.md
      - gallery.md
      - laws.md
      - verdicts.md
      - units.md
      - error-bars.md
      - censored.md
  - Use what you know:
      - groups.md
      - holes.md
      - own-formula.md
  - A table from a database:
      - database.md
      - noise.md
      - experiments.md
      - large-tables.md
  - Break points: breaks.md
  - Firmware:
      - calibration.md
      - requirements.md
  - Differential equations:
      - dynamics.md
      - own-equations.md
  - Equations with lags: lags.md
      - fields.md
  - For every job:
      - options.md
      - special-functions.md
      - files.md
      - judging.md
      - comparing.md
      - pictures.md
      - exporting.md
      - command-line.md
      - scikit-learn.md
  - How it works:
      - search.md
      - scores.md
      - benchmarks.md
      - paper.md
      - methods.md
      - architecture.md
  - Look-up:
      - reference.md
      - saved-format.md
      - limits.md
      - upgrading.md
      - credits.md

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - pymdownx.highlight:
      noclasses: true
  - pymdownx.superfences
  - toc:
      permalink: true

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            docstring_options:
              warn_unknown_params: false # discover lists what its **options takes
            docstring_section_style: list
            filters: ["!^_"]
            heading_level: 3
            members_order: source
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_source: false
