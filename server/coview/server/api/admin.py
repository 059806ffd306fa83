"""The Admin service."""

import importlib.metadata

from coview.server.replica.replica import Replica
from coview.storage.housekeeping import Housekeeper
from coview.v1.admin_pb2 import (
    EraseVisitorRequest,
    EraseVisitorResponse,
    GetStatusRequest,
    GetStatusResponse,
)


class Admin:
    def __init__(self, replica: Replica, housekeeper: Housekeeper) -> None:
        self._replica, self._housekeeper = replica, housekeeper
        self._version = importlib.metadata.version("coview")

    def GetStatus(self, request: GetStatusRequest) -> GetStatusResponse:
        status = self._replica.status()
        response = GetStatusResponse(
            region=self._replica.settings.region,
            ready=status.fault is None,
            fault=status.fault or "",
            refused_release=status.refusal or "",
            snapshot_version=status.snapshot_version or "",
            export_version=status.export_version or "",
            listings=status.listings or 0,
            calendar_age=status.calendar_age or 0,
            stale=status.stale,
            coview_version=self._version,
        )
        if status.cut:
            response.export_cut.FromDatetime(status.cut)
        return response

    def EraseVisitor(self, request: EraseVisitorRequest) -> EraseVisitorResponse:
        removed = self._housekeeper.erase([request.visitor_id], defer_log=request.defer_log)
        return EraseVisitorResponse(removed=removed)
