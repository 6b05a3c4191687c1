site_name: cypix
site_description: Fast, exact image texture measures and pixel classifiers
site_dir: build/site
use_directory_urls: false  # so that the site also opens from disk
strict: true
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: readthedocs
  highlightjs: false  # it would be fetched from another site; Pygments colours the code instead
extra_css: [style.css]

markdown_extensions:
  - pymdownx.highlight: {noclasses: true}
  - pymdownx.superfences
  - toc: {permalink: true}

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            heading_level: 3
            show_root_heading: true
            show_source: false
            show_bases: false
            separate_signature: true
            merge_init_into_class: true
            inherited_members: true
            members_order: source
            filters: ["!^_"]
            docstring_section_style: list
            docstring_options: {returns_multiple_items: false, returns_named_value: false}
            extensions: [scripts/docstrings.py]

nav:
  - index.md
  - measures.md
  - Tutorials:
      - tutorials/strokes.md
      - tutorials/land-cover.md
      - tutorials/thermal.md
      - tutorials/cells.md
      - tutorials/surfaces.md
      - napari.md
      - troubleshooting.md
  - Measuring:
      - measuring.md
      - grey-levels.md
      - cooccurrence.md
      - run-difference.md
      - lbp.md
      - radiomics.md
      - your-own-feature.md
      - migrating.md
  - Classifying:
      - segmentation.md
      - classifying-images.md
      - objects.md
      - classifiers.md
      - model-files.md
  - Files and scale:
      - command-line.md
      - files.md
      - labels-and-outputs.md
      - xarray.md
      - dask.md
      - services.md
  - Reference:
      - reference/cypix.md
      - reference/features.md
      - reference/io.md
      - reference/workflows.md
      - limits.md
  - About:
      - benchmarks.md
      - papers.md
      - platforms.md
      - development.md
