"""Store SigLIP 2's embeddings of the common things and the decoys in configs/things.npz.

Run it after changing either list. What the file lacks is embedded again on every start.
"""

from pathlib import Path

import numpy as np

from recap.audit.judges.decoys import DECOYS
from recap.audit.judges.embeddings import embedder
from recap.audit.judges.kinds.embedding import WORDING
from recap.audit.judges.survey import things

if __name__ == "__main__":
    claims = [claim for claim in (*things(), *DECOYS) if claim.type == "object"]
    texts = sorted({WORDING.format(claim.phrase) for claim in claims})
    vectors = embedder().texts(texts).astype(np.float16)
    np.savez_compressed(
        Path(__file__).parents[1] / "configs/things.npz", texts=texts, vectors=vectors
    )
