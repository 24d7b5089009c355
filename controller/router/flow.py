"""Flow control that costs nothing on a connection that has never needed it."""

from aiohttp.base_protocol import BaseProtocol


class ResumesOnDemand(BaseProtocol):
    """aiohttp resumes the parser and the socket at each read of a body, paused or not."""

    # It stays set, as a parser may still hold bytes back after the socket has been resumed.
    _may_be_paused = False

    def pause_reading(self) -> None:
        self._may_be_paused = True
        super().pause_reading()

    def resume_reading(self, resume_parser: bool = True) -> None:
        if self._may_be_paused:
            super().resume_reading(resume_parser)
