"""A router to mount in an app of the user's."""

from astromesh_adk._core.extras import needs_extra

with needs_extra("asgi", "astromesh_adk.contrib.asgi"):
    from starlette.routing import Router
    from starlette.types import Receive, Scope, Send


class MountedRouter(Router):
    """Also finds its routes under `FastAPI(root_path=...)`, behind a proxy that strips that path.

    Starlette expects the path to begin with the root path, and otherwise answers 404 in a mount.
    """

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if not scope.get("path", "").startswith(scope.get("root_path", "")):
            scope = {**scope, "path": scope.get("app_root_path", "") + scope.get("path", "")}
        await super().__call__(scope, receive, send)
