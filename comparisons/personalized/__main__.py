"""The whole personalized study: the simulation, the poster's table and the t-SNE pictures."""

import sys

from ..runner import study_parser
from . import applications, embeddings, recovery

if __name__ == "__main__":
    study_parser(__doc__).parse_args()
    for part in (recovery, applications, embeddings):
        part.main(sys.argv[1:])
