"""A client for the service. It loads numpy and pyarrow only for data that needs them, and never the solver."""

from linsep.client.api import Client
from linsep.client.bodies import Data
from linsep.client.failures import JobCancelled, Unreachable

__all__ = ["Client", "Data", "JobCancelled", "Unreachable"]
