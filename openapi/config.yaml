package_name_override: astromesh_node_api
literal_enums: true
post_hooks: []  # scripts/generate.py prunes and formats the output
