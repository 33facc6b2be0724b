site_name: Trono
site_description: Fast self-play training, rating and export of agents for two-player games
site_dir: build/site
use_directory_urls: false # so that the built folder can be read without a server too

theme:
  name: material
  font: false # the site fetches nothing from elsewhere
  features: [content.code.copy, navigation.footer, navigation.sections, navigation.top, search.highlight]
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
      primary: blue grey
    - media: "(prefers-color-scheme: dark)"
      scheme: slate
      primary: blue grey

extra_css: [site.css]

hooks:
  - scripts/site/hooks.py

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_bases: false
            show_labels: false
            show_attribute_values: false
            show_symbol_type_toc: true
            separate_signature: true
            show_signature_annotations: false
            members_order: source
            docstring_section_style: list
            docstring_options:
              returns_multiple_items: false
              returns_named_value: false
              warn_unknown_params: false # `match` and `rate` list the keywords that they share
              warn_missing_types: false

markdown_extensions:
  - tables
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true

validation:
  omitted_files: warn
  anchors: warn
  unrecognized_links: warn

not_in_nav: |
  /repository/

nav:
  - Home: index.md
  - Tutorials:
      - tutorial.md
      - tutorial-research.md
  - How-to guides:
      - Train:
          - training.md
          - runs.md
          - imitation.md
          - scale.md
          - tracking.md
      - Bring your own:
          - other-games.md
          - adding-a-game.md
          - algorithms.md
          - other-trainers.md
      - Evaluate:
          - evaluation.md
          - sweeps.md
          - tuning.md
          - solving.md
          - analysis.md
          - reports.md
      - Play and share:
          - play.md
          - export.md
          - engines.md
  - Explanations:
      - self-play.md
      - alphazero.md
      - search.md
      - nnue.md
      - strategy.md
      - benchmarks.md
      - architecture.md
  - Reference:
      - glossary.md
      - reference/commands.md
      - Python API:
          - api.md
          - reference/training.md
          - reference/arena.md
          - reference/agents.md
          - reference/envs.md
          - reference/authoring.md
          - reference/others.md
      - agents.md
      - networks.md
      - environments.md
      - throne.md
      - chess.md
      - records.md
      - formats.md
      - wasm.md
      - repository/CHANGELOG.md
      - repository/CONTRIBUTING.md
