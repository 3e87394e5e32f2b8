# Generated from rag_async.py by scripts/make_sync.py. Do not edit.
from collections.abc import Mapping
from typing import Any

from astromesh_adk._client.resource_sync import Resource
from astromesh_adk._core.ids import new_id
from astromesh_adk._http.secrets import hide_secrets, restore_secrets
from astromesh_adk._manifests.sources import Manifest, ManifestSource, read_manifest
from astromesh_node_api import models
from astromesh_node_api.api.rag import (
    create_pipeline,
    delete_pipeline,
    get_pipeline,
    ingest_document,
    list_pipelines,
    query_pipeline,
    update_pipeline,
)


class Rag(Resource):
    """Retrieval pipelines. Each method raises what `NodeClient.send` does."""

    def pipelines(self) -> list[models.PipelineSummary]:
        """Returns every pipeline."""
        return (self._send(list_pipelines.build())).pipelines

    def get_pipeline(self, name: str) -> Manifest:
        """Returns the manifest, with placeholders for secrets that `update_pipeline` restores."""
        return hide_secrets(self._send(get_pipeline.build(name)))

    def create_pipeline(self, manifest: ManifestSource) -> models.NamedStatus:
        """Lists a new pipeline. The node can ingest only into those that it has as files."""
        body = restore_secrets(read_manifest(manifest), None)
        return self._send(create_pipeline.build(body=body))

    def update_pipeline(self, name: str, manifest: ManifestSource) -> models.NamedStatus:
        """Replaces a pipeline's manifest."""
        body = restore_secrets(read_manifest(manifest), self._send(get_pipeline.build(name)))
        return self._send(update_pipeline.build(name, body=body))

    def delete_pipeline(self, name: str) -> models.NamedStatus:
        """Removes a pipeline from the list."""
        return self._send(delete_pipeline.build(name))

    def ingest(
        self,
        pipeline: str,
        document: str,
        *,
        metadata: Mapping[str, Any] | None = None,
        doc_id_prefix: str | None = None,
    ) -> models.RagIngested:
        """Adds a document. Only a repeated `doc_id_prefix` overwrites an earlier one's chunks."""
        body = models.RAGIngestRequest(
            pipeline=pipeline,
            document=document,
            metadata=dict(metadata or {}),
            doc_id_prefix=doc_id_prefix or new_id(),
        )
        return self._send(ingest_document.build(body=body))

    def query(self, pipeline: str, query: str, *, top_k: int = 5) -> list[models.RagMatch]:
        """Returns the chunks nearest to `query`."""
        body = models.RAGQueryRequest(pipeline=pipeline, query=query, top_k=top_k)
        return (self._send(query_pipeline.build(body=body))).results
