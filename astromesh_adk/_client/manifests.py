from astromesh_adk._manifests.sources import Manifest as Manifest
from astromesh_adk._manifests.sources import ManifestSource as ManifestSource
