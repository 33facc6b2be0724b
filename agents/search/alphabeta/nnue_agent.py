"""An NNUE as a player: alpha-beta search over the network's scores."""

from ....networks.cpu.accumulators import Quantized
from ....networks.nnue import Nnue
from ....networks.running import shortcut, torch_threads
from ....runtime.errors import AgentError
from ...network_agent import NetworkAgent
from ..lines import can_search
from .agent import AlphaBetaAgent

_SHARED = ("label", "header", "step", "run", "rng", "code")


class NnueAgent(AlphaBetaAgent, NetworkAgent):  # type: ignore[override]
    """`evaluate` gives the network's own outputs. All else comes from a search."""

    def quantized(self) -> Quantized:
        assert isinstance(self.network, Nnue)
        with torch_threads(1):
            if not all(weight.isfinite().all() for weight in self.network.parameters()):
                raise AgentError(
                    f"the network of {self.label} holds NaN or infinity; its training has diverged"
                )
            return self.network.quantize()

    def without_search(self) -> NetworkAgent:
        """The player that samples the network's policy."""
        plain = NetworkAgent(self.game, self.network)
        vars(plain).update({name: getattr(self, name) for name in _SHARED})
        plain.fingerprint = self._network_fingerprint
        return plain


def with_search(agent: NetworkAgent) -> NetworkAgent:
    """An NNUE searches, in any game that lets it. Any other network's agent stays as it is."""
    network = agent.network
    if not (isinstance(network, Nnue) and shortcut(network, "quantize") and can_search(agent.game)):
        return agent
    searching = NnueAgent(agent.game, network)
    vars(searching).update({name: getattr(agent, name) for name in _SHARED})
    searching.fingerprint = agent.fingerprint
    return searching
