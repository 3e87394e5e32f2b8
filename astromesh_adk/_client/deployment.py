from astromesh_adk._manifests.definitions import to_manifest as to_manifest
