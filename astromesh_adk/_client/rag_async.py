from collections.abc import Mapping
from typing import Any

from astromesh_adk._client.resource_async import Resource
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

    async def pipelines(self) -> list[models.PipelineSummary]:
        """Returns every pipeline."""
        return (await self._send(list_pipelines.build())).pipelines

    async def get_pipeline(self, name: str) -> Manifest:
        """Returns the manifest, with placeholders for secrets that `update_pipeline` restores."""
        return hide_secrets(await self._send(get_pipeline.build(name)))

    async def create_pipeline(self, manifest: ManifestSource) -> models.NamedStatus:
        """Lists a new pipeline. The node can ingest only into those that it has as files."""
        body = restore_secrets(read_manifest(manifest), None)
        return await self._send(create_pipeline.build(body=body))

    async def update_pipeline(self, name: str, manifest: ManifestSource) -> models.NamedStatus:
        """Replaces a pipeline's manifest."""
        body = restore_secrets(read_manifest(manifest), await self._send(get_pipeline.build(name)))
        return await self._send(update_pipeline.build(name, body=body))

    async def delete_pipeline(self, name: str) -> models.NamedStatus:
        """Removes a pipeline from the list."""
        return await self._send(delete_pipeline.build(name))

    async def ingest(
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
        return await self._send(ingest_document.build(body=body))

    async def query(self, pipeline: str, query: str, *, top_k: int = 5) -> list[models.RagMatch]:
        """Returns the chunks nearest to `query`."""
        body = models.RAGQueryRequest(pipeline=pipeline, query=query, top_k=top_k)
        return (await self._send(query_pipeline.build(body=body))).results
