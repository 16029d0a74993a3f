site_name: symciper
site_description: Find the shortest equation that explains a table
site_dir: .site
use_directory_urls: false # so that the pages open from disk

theme:
  name: readthedocs
  highlightjs: false # it would be loaded from the network

nav:
  - Tutorial:
      - index.md
      - tutorial.md
  - Jobs:
      - measurements.md
      - laws.md
      - own-formula.md
      - error-bars.md
      - groups.md
      - database.md
      - experiments.md
      - breaks.md
      - calibration.md
      - dynamics.md
      - lags.md
      - fields.md
      - exporting.md
  - Explanations:
      - judging.md
      - comparing.md
      - noise.md
      - search.md
      - methods.md
      - architecture.md
  - Reference:
      - options.md
      - files.md
      - command-line.md
      - gallery.md
      - reference.md
      - saved-format.md
      - benchmarks.md
      - limits.md
      - upgrading.md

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
