# `make docs` builds the manual into build/site. The site loads nothing from the network.
site_name: dagpool
site_dir: build/site
use_directory_urls: false  # so that its links also work without a server
hooks: [tools/site_hooks.py]
watch: [README.md, CHANGELOG.md, bindings/dagpool]

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.footer, navigation.sections, search.highlight]
  palette:
    - {media: "(prefers-color-scheme: light)", scheme: default}
    - {media: "(prefers-color-scheme: dark)", scheme: slate}
extra_css: [site.css]

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: {permalink: true, toc_depth: 3}

plugins:
  - search: {separator: '[\s\-.,:=()/]+'}  # so that `load` finds `env.load`
  - mkdocstrings:
      handlers:
        python:
          paths: [bindings]
          options:
            allow_inspection: false
            docstring_section_style: list
            filters: ["!^_"]
            line_length: 80
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_if_no_docstring: true
            show_root_heading: true
            show_signature_annotations: true
            show_source: false

nav:
  - Home: index.md
  - Start:
      - installing.md
      - tutorial.md
      - migrating.md
      - glossary.md
      - errors.md
  - Compare and train:
      - comparing.md
      - training.md
      - long-runs.md
      - objectives.md
      - features.md
      - networks.md
      - sweeps.md
      - experiments.md
  - Other clusters:
      - classes.md
      - dispatching.md
      - signals.md
  - A real Spark:
      - importing.md
      - replay.md
      - sizing.md
      - plugin.md
  - Drive the simulator:
      - python.md
      - vector-env.md
      - search.md
      - cpp.md
  - Reference:
      - commands.md
      - reference.md
      - configuration.md
      - workloads.md
      - simulator.md
      - spark.md
  - Measurements:
      - performance.md
      - pretrained.md
      - benchmarking.md
  - Change dagpool:
      - architecture.md
      - extending.md
      - development.md
      - changelog.md
