"""Store SigLIP 2's embeddings of the phrases that it is asked about most in configs/things.npz.

    python scripts/build_judge_things.py CAPTIONS.jsonl ...

They are the common things, the decoys, and the commonest claims of those captions. A phrase that
the file lacks is embedded when it is first met, which takes a tenth of a second on a CPU.
"""

import sys
from collections import Counter
from itertools import islice
from pathlib import Path

import numpy as np

from recap.audit.claims.parser import parse_claims
from recap.audit.judges.blind_spots import is_a_part
from recap.audit.judges.decoys import DECOYS
from recap.audit.judges.embeddings import embedder
from recap.audit.judges.kinds.embedding import WORDING, EmbeddingScorer
from recap.audit.judges.survey import things
from recap.data.sources import read_prompts

COMMONEST = 1500  # at 1.5 KB each
CAPTIONS_A_FILE = 1500

if __name__ == "__main__":
    counts = Counter[str]()
    for path in map(Path, sys.argv[1:]):
        captions = (text for batch in read_prompts([path], None) for text in batch)
        for caption in islice(captions, CAPTIONS_A_FILE):
            claims = (c for c in parse_claims(caption, None) if not is_a_part(c.noun))
            counts.update(c.phrase for c in claims if c.type in EmbeddingScorer.preset.thresholds)
    phrases = {claim.phrase for claim in (*things(), *DECOYS) if claim.type == "object"}
    phrases |= {phrase for phrase, _ in counts.most_common(COMMONEST)}
    texts = sorted(map(WORDING.format, phrases))
    vectors = embedder().texts(texts).astype(np.float16)
    np.savez_compressed(
        Path(__file__).parents[1] / "configs/things.npz", texts=texts, vectors=vectors
    )
