site_name: astromesh_adk
docs_dir: docs/reference
site_dir: dist/reference
use_directory_urls: false
strict: true
nav:
  - index.md
  - integrations.md
  - streaming.md
  - node-client.md
  - testing.md
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [., generated]
          options:
            docstring_style: google
            docstring_options:
              warn_missing_types: false
            extensions: [scripts/reference.py]
            inherited_members: true
            members_order: source
            merge_init_into_class: true
            filters: ["!^_"]
            separate_signature: true
            show_if_no_docstring: true
            show_overloads: false
            show_root_heading: true
            show_signature_annotations: true
            show_source: false
