"""The emissions, for `learning` to export: its stub can only name modules of its own."""

from automata.models.emissions.base import Channels as Channels
from automata.models.emissions.base import Emission as Emission
from automata.models.emissions.discrete import Categorical as Categorical
from automata.models.emissions.discrete import Poisson as Poisson
from automata.models.emissions.gaussian import Gaussian as Gaussian
