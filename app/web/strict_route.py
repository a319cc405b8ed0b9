"""The class of every route under /v1."""

from collections.abc import Callable, Coroutine
from typing import Any

from fastapi import Request, Response
from fastapi.routing import APIRoute
from starlette.datastructures import FormData
from starlette.requests import ClientDisconnect

from app.services.errors import StorageError
from app.services.rendering import JSON
from app.vision.core.errors import InputError
from app.web.forms import filled


class StrictRoute(APIRoute):
    """Refuses query parameters that the route does not take, and reads its form.

    FastAPI documents a form, but would take a third of a small request's time to read it, and would keep only the last
    of a repeated field. So an endpoint with a `form` is called from here, with the request and its path's parameters.
    """

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = self._handle_form if self.body_field else super().get_route_handler()
        known = {parameter.alias for parameter in self.dependant.query_params}
        hint = "send options as form fields" if self.body_field else "check its spelling"

        async def handle_strictly(request: Request) -> Response:
            if request.scope["query_string"] and (unknown := sorted(request.query_params.keys() - known)):
                raise InputError(f"There is no query parameter `{unknown[0]}`; {hint}.")
            return await handle(request)

        return handle_strictly

    async def _handle_form(self, request: Request) -> Response:
        form_type: Any = self.dependant.body_params[0].field_info.annotation
        sent = await _sent(request)
        try:
            answer = await self.endpoint(request, form=filled(form_type, sent), **request.path_params)
        finally:
            await sent.close()
        if isinstance(answer, Response):
            return answer
        return Response(answer.model_dump_json(), self.status_code or 200, media_type=JSON)


async def _sent(request: Request) -> FormData:
    try:
        sent = await request.form()
    except OSError as error:  # while a large upload was being spooled to disk
        raise StorageError(f"The upload can't be stored ({error.strerror}); nothing was changed.") from error
    except ClientDisconnect:
        raise InputError("The upload was cut short; send it again.") from None
    if not sent:
        raise InputError("The request needs a multipart/form-data body.")
    return sent
